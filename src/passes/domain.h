// Loop domains: putting one in its simplest form, and mapping one onto another.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "ir/program.h"

namespace ridgeline::passes {

using ir::Access;

/// Drops the parallel dimensions of size 1, orders and reverses the rest so that the first access
/// moves forward through memory, and merges those that every access walks with one stride. The same
/// elements meet as before.
void simplify(ir::Domain& domain, ir::Accesses& accesses);

/// For each index of a reader's domain, the index of the writer's that produced the element.
class IndexMap {
 public:
  /// Cutting the reader's dimension `dim` into [size / inner, inner] may make a map possible.
  struct Split {
    std::size_t dim;
    std::int64_t inner;
  };
  struct Impossible {};

  static IndexMap identity(std::size_t rank);

  /// `write` must be simplified. There is a map only if it is affine, and the writer wrote every
  /// element that is read.
  static std::variant<IndexMap, Split, Impossible> find(Ints reader_sizes, const Access& read,
                                                        Ints writer_sizes, const Access& write);

  /// Through an indexed read, a strided access may become indexed too. The others must not move
  /// with its index.
  bool can_apply(const Access& access) const;
  /// One of the writer's accesses, as seen from the reader's domain.
  Access apply(const Access& access) const;

 private:
  /// One step of the reader's index is `step` steps along the writer's dimension `dim`.
  struct Move {
    std::size_t dim = 0;
    std::int64_t step = 0;

    std::int64_t stride_in(const Access& access) const {
      return step == 0 ? 0 : step * access.strides[dim];
    }
  };

  Dims start_;
  boost::container::small_vector<Move, 6> moves_;  ///< one for each of the reader's dimensions
  Move indexed_move_;                              ///< for one step of an indexed read's index
  std::int64_t indexed_size_ = 1;
};

}  // namespace ridgeline::passes
