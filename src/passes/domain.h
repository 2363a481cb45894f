// Loop domains: putting one in its simplest form, and mapping one onto another.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "ir/program.h"

namespace ridgeline::passes {

using core::Dims;
using ir::Access;

/// Drops dimensions of size 1, orders and turns the rest so that the first access moves forward
/// through memory, and merges those that every access walks evenly. The same elements meet as
/// before.
void simplify(Dims& sizes, std::span<Access> accesses);

/// The same, but a reduction's last dimension stays as it is.
void simplify(Dims& sizes, std::span<Access> accesses, ir::Reduction reduction);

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

  /// `write` must be simplified. Impossible unless the map is affine and every element is covered.
  static std::variant<IndexMap, Split, Impossible> find(Ints reader_sizes, const Access& read,
                                                        Ints writer_sizes, const Access& write);

  /// One of the writer's accesses, as seen from the reader's domain.
  Access apply(const Access& access) const;

 private:
  struct Move {
    std::size_t dim = 0;
    std::int64_t step = 0;
  };

  Dims start_;
  boost::container::small_vector<Move, 6> moves_;  ///< one for each of the reader's dimensions
};

}  // namespace ridgeline::passes
