// An output's shape as a formula in all the sizes that vary, for people to read.
#pragma once

#include <algorithm>

#include "embed/run/tables.h"

namespace ridgeline::embed {

/// Each case has the shape in the open sizes alone. A size with a range may be one more factor.
class ShapeFitter {
 public:
  void add(std::span<const Tables::Range> ranges, Ints sizes, std::span<const Monomial> shape) {
    if (!candidates_) {
      // A size of 0 would hide every factor.
      for (const std::int64_t size : sizes) {
        if (size == 0) return;
      }
      candidates_.emplace();
      for (const Monomial it : shape) candidates_->push_back(guesses(ranges, sizes, it));
    }
    if (candidates_->size() != shape.size()) candidates_->assign(1, {});
    for (std::size_t d = 0; d < shape.size() && d < candidates_->size(); ++d) {
      std::erase_if((*candidates_)[d], [&](const Guess& it) {
        const Word factor = it.rest.factor * (it.size ? sizes[*it.size] : 1);
        return factor != shape[d].factor || (factor != 0 && it.rest.powers != shape[d].powers);
      });
    }
  }

  /// Absent unless one formula gave every shape.
  std::optional<std::vector<Monomial>> result() const {
    if (!candidates_) return std::nullopt;
    std::vector<Monomial> shape;
    for (const std::vector<Guess>& left : *candidates_) {
      if (left.empty()) return std::nullopt;
      shape.push_back(left[0].rest);
      if (left[0].size) shape.back().powers += Word{1} << 8 * *left[0].size;
    }
    return shape;
  }

 private:
  struct Guess {
    Monomial rest;
    std::optional<std::size_t> size{};
  };

  static std::vector<Guess> guesses(std::span<const Tables::Range> ranges, Ints sizes,
                                    Monomial it) {
    std::vector<Guess> all{{it}};
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (ranges[i].is_open == 0 && it.factor % sizes[i] == 0)
        all.push_back({{it.factor / sizes[i], it.powers}, i});
    }
    return all;
  }

  std::optional<std::vector<std::vector<Guess>>> candidates_;  ///< for each dimension
};

}  // namespace ridgeline::embed
