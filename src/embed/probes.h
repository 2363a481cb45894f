// How a program depends on its open sizes, found by lowering it for a few values of them.
//
// The probes are 2, 3 and 6, and the greatest value that a call may have. Each size, stride and
// number must be the same monomial in all of them, and all else must be the same. That carries over
// to the values in between, because what lowering decides by a size, such as where a slice is
// clamped or how a sum is ordered, it decides by a threshold, and the probes lie on both sides of
// any threshold. A graph's own arithmetic may single out values, as `n % 7` and `n == 513` do, so
// only monotonic arithmetic on a size is accepted. Sizes of 0 and 1 are special, and have their own
// programs.
#pragma once

#include <functional>

#include "embed/lowerer.h"
#include "embed/run/tables.h"

namespace ridgeline::embed {

/// Says why open sizes do not count independent rows.
struct NotRows : ValueError {
  using ValueError::ValueError;
};

class Probes {
 public:
  /// Lowers for other sizes, and drops the statements that nothing needs.
  using Lower = std::function<Lowered(Ints sizes)>;

  /// The sizes at the positions `open` are 2 or more, and the others have their values in `sizes`.
  /// Throws NotRows unless the programs differ only in their layouts. Any other error means that
  /// the graph takes none of these sizes.
  Probes(const Signature& signature, Dims sizes, std::span<const std::size_t> open,
         const Lower& lower);

  /// That of the first probe.
  const ir::Program& program() const { return probes_.front().lowered.program; }
  /// The limit of the product of the open sizes.
  std::int64_t most_rows() const { return most_rows_; }

  /// The monomial that `get` gives in every program. Throws NotRows if there is none.
  Monomial fit(const std::function<std::int64_t(const ir::Program&)>& get) const;
  std::int64_t first_value(Monomial it) const { return it.at(probes_.front().sizes.data()); }
  /// Whether the magnitude of `a` is at least that of `b`, for all sizes.
  bool covers(Monomial a, Monomial b) const;

 private:
  struct Probe {
    Dims sizes;
    Lowered lowered;
  };

  void add(Dims sizes, const Lower& lower);
  std::int64_t find_most_rows() const;
  std::optional<Monomial> try_fit(const std::function<std::int64_t(const Lowered&)>& get) const;
  void check_arithmetic() const;

  const Signature& signature_;
  std::vector<std::size_t> open_;
  std::vector<Probe> probes_;  ///< the first, then each open size doubled, and then the extremes
  std::int64_t most_rows_ = 1;
};

}  // namespace ridgeline::embed
