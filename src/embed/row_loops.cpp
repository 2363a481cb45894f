#include "embed/row_loops.h"

namespace ridgeline::embed {
namespace {

constexpr Monomial one{1};

/// Absent unless it is a monomial with a positive factor.
std::optional<Monomial> quotient(Monomial a, Monomial b) {
  for (std::size_t i = 0; i < max_sizes; ++i) {
    if (a.power_of(i) < b.power_of(i)) return std::nullopt;
  }
  if (b.factor == 0 || a.factor % b.factor != 0 || a.factor / b.factor <= 0) return std::nullopt;
  return Monomial{a.factor / b.factor, a.powers - b.powers};
}

class Divider {
 public:
  Divider(std::vector<Loop> loops, std::size_t parallel, std::span<const Monomial> rows,
          std::size_t operands)
      : loops_(std::move(loops)),
        parallel_(parallel),
        rows_(rows),
        steps_(operands, Steps(rows.size())),
        is_taken_(rows.size(), false) {}

  /// Takes dimension `r` from the loop along which the operand moves by that step.
  void take_by_step(std::size_t r, std::size_t operand, Monomial step) {
    for (std::size_t d = 0; d < parallel_ && !is_taken_[r]; ++d) {
      if (const std::optional<Monomial> inside = quotient(step, loops_[d].strides[operand]))
        take(r, d, *inside);
    }
  }

  /// Takes it from the outer end of the outermost loop that varies and is a multiple of it.
  void take_by_size(std::size_t r, const Probes& probes) {
    std::optional<std::size_t> best;
    const auto stride = [&](std::size_t d) {
      return std::abs(probes.first_value(loops_[d].strides[0]));
    };
    for (std::size_t d = 0; d < parallel_ && !is_taken_[r]; ++d) {
      // A fixed dimension is one of the rows' only because its strides vary.
      const bool suits = rows_[r].powers != 0 || !loops_[d].has_fixed_strides();
      if (suits && quotient(loops_[d].size, rows_[r]) && (!best || stride(d) > stride(*best)))
        best = d;
    }
    if (best) take(r, *best, *quotient(loops_[*best].size, rows_[r]));
  }

  std::optional<DividedLoops> finish() && {
    DividedLoops result{std::move(steps_), {}, is_taken_.back()};
    if (result.has_last) {
      result.inner.push_back({one});
      for (const Steps& steps : result.steps) result.inner[0].strides.push_back(steps.back());
    }
    result.inner.insert(result.inner.end(), loops_.begin(), loops_.end());
    if (std::ranges::any_of(result.inner, &Loop::varies)) return std::nullopt;
    return result;
  }

 private:
  /// Makes loop `d` three, if its size allows: one outside, dimension `r`, and one of size
  /// `inside`.
  void take(std::size_t r, std::size_t d, Monomial inside) {
    const Loop whole = loops_[d];
    const std::optional<Monomial> outside = quotient(whole.size, inside * rows_[r]);
    if (!outside) return;
    is_taken_[r] = true;
    std::vector<Loop> parts{{*outside}, {inside, whole.strides}};
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      steps_[k][r] = whole.strides[k] * inside;
      parts[0].strides.push_back(steps_[k][r] * rows_[r]);
    }
    std::erase_if(parts, [](const Loop& it) { return it.size == one; });
    loops_.insert(loops_.erase(loops_.begin() + static_cast<std::ptrdiff_t>(d)), parts.begin(),
                  parts.end());
    parallel_ += parts.size() - 1;
  }

  std::vector<Loop> loops_;
  std::size_t parallel_;
  std::span<const Monomial> rows_;
  std::vector<Steps> steps_;
  std::vector<bool> is_taken_;
};

}  // namespace

Monomial operator*(Monomial a, Monomial b) {
  const Word factor = a.factor * b.factor;
  return {factor, factor == 0 ? 0 : a.powers + b.powers};
}

bool Loop::has_fixed_strides() const {
  return std::ranges::all_of(strides, [](Monomial it) { return it.powers == 0; });
}

std::vector<Monomial> rows_of(std::vector<Loop> loops, const Probes& probes) {
  // Pieces divide the last dimension, and their plans hold its strides.
  std::ranges::stable_sort(loops, std::greater(), [&](const Loop& it) {
    return std::pair(!it.has_fixed_strides(), std::abs(probes.first_value(it.strides[0])));
  });
  std::vector<Monomial> rows;
  for (const Loop& loop : loops) {
    for (std::size_t i = 0; i < max_sizes; ++i)
      rows.insert(rows.end(), loop.size.power_of(i), Monomial{1, Word{1} << 8 * i});
    if (loop.size.factor > 1 && !loop.has_fixed_strides()) rows.push_back({loop.size.factor});
  }
  if (rows.empty()) rows.push_back(one);
  return rows;
}

std::optional<DividedLoops> divide(std::vector<Loop> loops, std::size_t parallel,
                                   std::span<const Monomial> rows,
                                   std::span<const Steps* const> known, const Probes& probes) {
  Divider divider(std::move(loops), parallel, rows, known.size());
  for (std::size_t r = 0; r < rows.size(); ++r) {
    for (std::size_t k = 0; k < known.size(); ++k) {
      if (known[k] != nullptr) divider.take_by_step(r, k, (*known[k])[r]);
    }
  }
  for (std::size_t r = 0; r < rows.size(); ++r) divider.take_by_size(r, probes);
  return std::move(divider).finish();
}

}  // namespace ridgeline::embed
