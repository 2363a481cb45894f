// Python's arguments as the engine's resolver takes them.
#pragma once

#include "calls/kinds.h"
#include "ops/resolver.h"
#include "runtime/kernel_impl.h"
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
    const Kinds fitting = given_[source[parameter]].kinds & signature->accepts[parameter];
    return (fitting & kinds::text) != 0 ? kinds::text : fitting;
  }
  Overflow overflow(std::size_t parameter) const {
    return op().parameters[parameter].type == "Unsigned" ? Overflow::wraps : Overflow::refused;
  }

  /// The arguments, in the order in which they were given. One more than the parameters is `out`.
  std::array<PyObject*, ops::max_parameters + 1> objects;

 private:
  std::array<ops::Given, ops::max_parameters + 1> given_;
  nb::object loose_ints_;
};

[[gnu::always_inline]] inline void Match::resolve(const OverloadSet& overloads,
                                                  const CallArguments& arguments) {
  std::size_t size = 0;
  const auto add = [&](PyObject* object, std::string_view keyword) {
    if (size == objects.size()) [[unlikely]]
      fail<TypeError>("cannot take {} arguments", arguments.all().size());
    objects[size] = object;
    given_[size++] = {kinds_of(object), keyword};
  };
  for (std::size_t k = 0; k < arguments.positional; ++k) {
    add(arguments.objects[k], {});
    if (k == 1 && given_[1].kinds == kinds::integer && takes_loose_ints(overloads)) {
      loose_ints_ = tuple_of({arguments.objects + 1, arguments.positional - 1});
      objects[1] = loose_ints_.ptr();
      given_[1].kinds = kinds::list;
      break;
    }
  }
  for (std::size_t k = 0; k < arguments.keyword_count(); ++k) {
    add(arguments.objects[arguments.positional + k], utf8(PyTuple_GET_ITEM(arguments.keywords, k)));
  }
  if (overloads.try_resolve({given_.data(), size}, *this)) [[likely]]
    return;
  overloads.refuse({given_.data(), size},
                   [&](std::size_t k) { return std::string(class_name(objects[k])); });
}

/// The named tuple for an operator whose results have names, and otherwise null.
nb::handle result_type(const ir::Schema& op);

}  // namespace ridgeline::python
