// What a trace assumed about Python's objects, checked on each call without running Python code.
#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <optional>
#include <vector>

#include "calls/matching.h"

namespace ridgeline::python {

/// Stricter than ==, for which 1, 1.0 and True are the same, and so are 0.0 and -0.0.
bool are_equal(nb::handle a, nb::handle b);

/// A list of steps, each of which loads an object and then checks it. `_tracing/guards.py` writes
/// the list, and says what each load and check means.
class Guards {
 public:
  /// The object of each step, or null where there is none.
  using Objects = boost::container::small_vector<nb::object, 16>;

  /// `steps` must outlive this.
  explicit Guards(nb::handle steps);

  /// Whether every check passes for this call. `objects` then has those of the `inputs`.
  bool hold(const CallArguments& given, Objects& objects) const {
    return (only_pins_variables_ && are_variables_untouched()) || run(given, objects);
  }

  /// The steps whose objects the kernel takes, after the call's own arrays and numbers.
  const std::vector<std::size_t>& inputs() const { return inputs_; }

 private:
  enum class Load : std::uint8_t;
  enum class Check : std::uint8_t;
  struct Step {
    Load load;
    Check check;
    std::size_t source;
    nb::handle key;
    nb::handle expected;
    PyObject* pinned =
        nullptr;              ///< an object that surely passes the check, or null for a missing one
    Py_ssize_t position = 0;  ///< the key, for the loads that take a position
    Py_ssize_t length = 0;
    /// The step that the check compares with. For an instance, the last earlier one of its class.
    std::optional<std::size_t> other{};
  };

  /// Most functions only use some modules and constants. While those variables hold the very same
  /// objects, no step needs its object kept or compared, which halves the cost.
  bool are_variables_untouched() const {
    return std::ranges::all_of(steps_,
                               [](const Step& step) { return variable_of(step) == step.pinned; });
  }

  /// A borrowed reference, or null, for a step that loads a global or a cell.
  static PyObject* variable_of(const Step& step) {
    PyObject* const key = step.key.ptr();
    if (PyCell_Check(key)) return PyCell_GET(key);
    return PyDict_GetItemWithError(PyTuple_GET_ITEM(key, 0), PyTuple_GET_ITEM(key, 1));
  }

  bool run(const CallArguments& given, Objects& objects) const;
  static nb::object load(const Step& step, const CallArguments& given, const Objects& objects);
  bool passes(const Step& step, nb::handle object, const Objects& objects) const;

  std::vector<Step> steps_;
  std::vector<std::size_t> inputs_;
  bool only_pins_variables_ = true;
};

}  // namespace ridgeline::python
