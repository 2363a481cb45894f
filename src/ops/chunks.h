// The first step of a reduction, in an order that depends on the layout alone.
//
// A statement reduces a single run of evenly spaced elements. A long run is cut into chunks, which
// gives threads something to share and keeps a walk down columns near one place in memory. The
// machine plays no part in these choices, and neither does the number of rows beside a row.
#pragma once

#include <functional>

#include "ops/call.h"
#include "ops/result_layout.h"

namespace ridgeline::ops {

class Chunks {
 public:
  /// The chunks of one length. The statements that go over them have one more dimension than the
  /// input, along which each chunk lies.
  struct Part {
    std::int64_t first;
    std::int64_t count;
    std::int64_t length;
  };

  /// Chooses the run among the `reduced` dimensions of `layout`, which must have elements.
  Chunks(Call& call, const Layout& layout, DimSet reduced);

  /// The input's, with one index for each chunk in place of the run.
  const Dims& sizes() const { return sizes_; }
  /// One part, or two if the last chunk has another length.
  std::span<const Part> parts() const { return {parts_.data(), parts_.size()}; }
  /// The dimension that counts the chunks.
  std::int64_t dim() const { return run_.dims.front(); }
  /// Whether the run is a row of that many elements, which lie in the order of their indices.
  bool cut_a_row_of(std::int64_t size) const {
    return run_.is_row() && run_.size == size &&
           std::ranges::is_sorted(run_.dims, std::greater<>());
  }

  /// A new tensor with one element for each chunk.
  TensorValue allocate(DType dtype) const;
  /// The elements of that tensor that belong to the part.
  TensorValue slice(const TensorValue& per_chunk, const Part& part) const;

  /// Makes an element from one of `source` and one of `per_chunk`, or just takes the first.
  using Function = std::function<Element(Element, Element)>;
  struct Term {
    TensorValue source;  ///< with the layout that the chunks were chosen for
    DType dtype;         ///< in which it is read
    DType widened;       ///< to this, before it is reduced or goes to the function
    Function function{};
    TensorValue per_chunk{};
  };
  /// Reduces the term over each of the part's chunks, into their elements of `target`.
  void reduce(const Part& part, Reduction kind, const Term& term, const TensorValue& target) const;

  /// One reduced dimension, or several that follow each other without a gap.
  struct Run {
    Dims dims{};  ///< innermost first
    std::int64_t size = 1;
    std::int64_t stride = 0;
    std::int64_t inside = 1;  ///< how many elements lie between one of its own and the next
    bool slides = false;      ///< it is a short window, and the next result's starts one element on

    /// Whether its elements are so near each other that vectors go along it, and not across it.
    bool is_row() const;
  };

 private:
  Call& call_;
  Layout layout_;
  Run run_;
  std::int64_t length_;
  Dims sizes_;
  boost::container::small_vector<Part, 2> parts_;
};

}  // namespace ridgeline::ops
