// One call of NumPy that has a stand-in among its arguments, and what those arguments hold.
#pragma once

#include "calls/matching.h"
#include "jit/memory.h"

namespace ridgeline::python::jit {

/// What is known of a function without translating it.
enum class Effect : std::uint8_t {
  view,         ///< compiled code that looks at layouts alone
  elementwise,  ///< it broadcasts its operands, and writes to none
  reads,        ///< it writes to no operand
  unknown,
};

struct NumpyCall {
  nb::handle function;
  CallArguments arguments;
  Effect effect;
  nb::handle method{};  ///< the name of the ufunc's method, if the call is of one
  bool is_for_one_element = false;

  nb::object callable() const { return method ? function.attr(method) : nb::borrow(function); }
  nb::object run() const {
    return checked(PyObject_Vectorcall(callable().ptr(), arguments.objects, arguments.positional,
                                       arguments.keywords));
  }
};

using Key = Few<std::int64_t, 24>;

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    std::uint64_t hash = 0;
    for (const std::int64_t word : key) hash = core::mix(hash, word);
    return hash;
  }
};

/// The arrays and numbers in a call's arguments, through tuples, lists and slices.
class Operands {
 public:
  explicit Operands(const NumpyCall& call);

  /// What a kernel for the call would take, in order.
  Few<PyObject*, 6> inputs;
  Few<PyObject*> stand_ins;
  /// The rest of the call: its function, its structure, its constants, and each input's type and
  /// rank. It has the addresses of the objects in `named`.
  Key key;
  Few<PyObject*> named;
  /// False if it has an input that no kernel takes.
  bool suit_kernels = true;
  /// Whether it has an object that may run any code, or hide a stand-in.
  bool are_foreign = false;

 private:
  void add(PyObject* object, int depth);
  void add_array(PyObject* array);
  void add_number(PyObject* number);
  void add_named(PyObject* object);
  void add_text(PyObject* text);
};

inline bool is_array(nb::handle object) { return is_stand_in(object) || is_plain(object); }

/// A copy of `object` with `replace(item)` in place of each item that is no tuple, list or slice.
nb::object map_items(nb::handle object, const std::function<nb::object(nb::handle)>& replace);

}  // namespace ridgeline::python::jit
