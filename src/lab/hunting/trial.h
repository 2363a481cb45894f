// One case of a hunt, and the words that replay it.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/lab/benchmark.h"

namespace ridgeline::lab {

/// An empty list is the row-major choice.
struct Layout {
  Sizes order{};  ///< of the axes in memory, outermost first
  /// Of each axis: 2 takes every other element, -1 runs backwards and 0 broadcasts the first.
  Sizes steps{};
  std::int64_t offset = 0;  ///< in elements, from an aligned address

  /// Empties the lists that change nothing.
  void simplify();

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// A new tensor with the values of `tensor`. Throws ValueError if the layout is for another rank.
Tensor with_layout(const Tensor& tensor, const Layout& layout);

struct Trial {
  const Benchmark* benchmark = nullptr;
  std::string op{};
  Config config{};
  std::map<std::string, Layout> layouts{};  ///< of the operands that are not as declared

  bool is_size(const Attribute& attribute) const;
  /// The sizes that may vary, whether attributes themselves or in lists.
  std::vector<std::int64_t*> sizes();
  /// Whether it differs from one of the benchmark's configs only in those.
  bool is_allowed() const;
};

/// The operator, then such words as "N=17", "x.order=1,0", "x.steps=1,-1" and "x.offset=3".
std::vector<std::string> to_words(const Trial& trial);

/// Throws ValueError.
Trial parse_trial(std::span<const Benchmark> benchmarks, std::span<const std::string> words);

}  // namespace ridgeline::lab
