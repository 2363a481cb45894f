// Recipes: the graph for one call of NumPy, as `fuse`'s table translates it.
//
// Translating runs Python, and takes some hundred microseconds. So each recipe is kept under its
// call's key, with what it does for the last few layouts, and a call that recurs is two lookups.
#pragma once

#include <variant>

#include "jit/budget.h"
#include "jit/call.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::python::jit {

struct Recipe {
  /// Stands in `results` for the kernel's next output.
  static constexpr int new_array = -1;
  static constexpr int new_scalar = -2;

  Kernel kernel;
  /// The items of the call's result. One that is not negative is that input itself.
  Few<int, 2> results;
  /// The type of tuple or list that holds them. It is null if there is at most one, and no holder.
  nb::object holder;
  /// Whether NumPy is as fast, so that it pays only as part of other work.
  bool needs_company;
  /// Whether its checks always pass, as those of a division that replaces zero divisors do.
  bool passes_checks;
};

/// What a recipe does for some layouts.
struct Outline {
  std::shared_ptr<const Recipe> recipe;
  /// It neither reads nor writes elements: it gives views, or tells of a layout.
  bool is_view = false;
  /// It may raise for some elements, as for an index that is out of range.
  bool can_fail = false;
  std::int64_t work = 0;           ///< the number of indices in its largest loop
  std::int64_t partial_bytes = 0;  ///< of the partial results that its reductions leave for others
  Few<std::size_t, 1> written{};   ///< positions among the inputs
  Few<Tensor, 1> outputs{};        ///< dense, and with no memory
};

/// The outline for a call whose inputs are `arguments`, or else why the call has no recipe.
using Found = std::variant<std::shared_ptr<const Outline>, std::string>;

/// May run Python code, but no element of an array is read.
Found find_outline(const NumpyCall& call, const Operands& operands,
                   std::span<const Argument> arguments, Budget& budget);

}  // namespace ridgeline::python::jit
