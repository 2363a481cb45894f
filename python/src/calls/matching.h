// Python's arguments as the engine's resolver takes them.
#pragma once

#include "calls/kinds.h"
#include "core/tensor_impl.h"
#include "ops/resolver.h"
#include "values.h"

namespace ridgeline::python {

using ops::OverloadSet;
using ops::Style;

/// A call's arguments as vectorcall gives them.
struct CallArguments {
  PyObject* const* objects;
  std::size_t positional;
  PyObject* keywords = nullptr;  ///< a tuple of names for the objects after the positional ones

  std::size_t keyword_count() const { return keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords); }
  std::span<PyObject* const> all() const { return {objects, positional + keyword_count()}; }
};

/// A method whose only other positional parameter is a list of ints takes them one by one too.
inline bool takes_loose_ints(const OverloadSet& overloads) {
  const ops::Signature& only = overloads.signatures.front();
  return overloads.style == Style::method && only.positional.size() == 2 &&
         (only.accepts[only.positional[1]] & ~kinds::none) == kinds::list;
}

/// A call, resolved.
class Match : public ops::Match {
 public:
  /// Throws TypeError, with no name before it.
  void resolve(const OverloadSet& overloads, const CallArguments& arguments);

  const ir::Schema& op() const { return *signature->overload.op; }
  // Of a parameter that was given.
  nb::handle object(std::size_t parameter) const { return objects[source[parameter]]; }
  /// The single kind that the object is taken as.
  Kinds kind(std::size_t parameter) const {
    const Kinds fitting = kinds_[source[parameter]] & signature->accepts[parameter];
    return (fitting & kinds::text) != 0 ? kinds::text : fitting;
  }
  Overflow overflow(std::size_t parameter) const {
    const bool wraps =
        kind(parameter) == kinds::integer && op().parameters[parameter].type == "Unsigned";
    return wraps ? Overflow::wraps : Overflow::refused;
  }

  /// The arguments, in the order in which they were given. One more than the parameters is `out`.
  std::array<PyObject*, ops::max_parameters + 1> objects;

 private:
  /// A program repeats a few forms of call, and resolving costs as much as the rest of a small one.
  struct Remembered {
    const OverloadSet* overloads;
    std::uint64_t kinds;  ///< four bits for each argument, below a 1
    PyObject* keywords;   ///< a reference of our own, so that no other tuple gets this address
    ops::Match match;
  };
  /// Each form has one place here, which it takes from any other. The GIL guards them.
  static inline std::array<Remembered, 256> remembered_;

  void resolve_anew(const Remembered& form, Remembered& place);

  std::array<Kinds, ops::max_parameters + 1> kinds_;
  nb::object loose_ints_;
};

inline void Match::resolve(const OverloadSet& overloads, const CallArguments& arguments) {
  const std::span<PyObject* const> all = arguments.all();
  std::uint64_t form = 1;
  for (std::size_t k = 0, size = 0; k < all.size(); ++k, ++size) {
    if (size == objects.size()) fail<TypeError>("cannot take {} arguments", all.size());
    objects[size] = all[k];
    kinds_[size] = kinds_of(all[k]);
    if (kinds_[size] == kinds::integer && k == 1 && arguments.positional > 1 &&
        takes_loose_ints(overloads)) {
      k = arguments.positional - 1;
      loose_ints_ = tuple_of(all.subspan(1, k));
      objects[size] = loose_ints_.ptr();
      kinds_[size] = kinds::list;
    }
    form = form << 4 | std::bit_width(kinds_[size]);
  }
  const auto address = [](const void* it) { return reinterpret_cast<std::uintptr_t>(it); };
  Remembered& place =
      remembered_[core::mix(address(&overloads) + address(arguments.keywords), form << 20) >> 56];
  if (place.overloads != &overloads || place.kinds != form || place.keywords != arguments.keywords)
    return resolve_anew({&overloads, form, arguments.keywords, {}}, place);
  ops::Match::operator=(place.match);
}

/// The named tuple for an operator whose results have names, and otherwise null.
nb::handle result_type(const ir::Schema& op);

}  // namespace ridgeline::python
