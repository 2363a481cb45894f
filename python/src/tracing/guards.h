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

/// A list of guards, each of which loads an object and then checks it. `_tracing/guards.py` writes
/// the list, and says what each load and check means.
class Guards {
 public:
  /// The object of each guard, or null where there is none.
  using Objects = boost::container::small_vector<nb::object, 16>;

  /// `guards` must outlive this.
  explicit Guards(nb::handle guards);

  /// Whether every check passes for this call. `objects` then has those of the `inputs`, and
  /// otherwise ends with that of the guard that failed.
  bool hold(const CallArguments& given, Objects& objects) const {
    return (only_pins_variables_ && are_variables_untouched()) || run(given, objects);
  }

  /// The guards whose objects the kernel takes, after the call's own arrays and numbers.
  const std::vector<std::size_t>& inputs() const { return inputs_; }

 private:
  enum class Load : std::uint8_t;
  enum class Check : std::uint8_t;
  struct Guard {
    Load load;
    Check check;
    std::size_t source;
    nb::handle key;
    nb::handle expected;
    PyObject* pinned =
        nullptr;              ///< an object that surely passes the check, or null for a missing one
    Py_ssize_t position = 0;  ///< the key, for the loads that take a position
    Py_ssize_t length = 0;
    /// The guard that the check compares with. For an instance, the last earlier one of its class.
    std::optional<std::size_t> other{};
  };

  /// Most functions only use some modules and constants. While those variables hold the very same
  /// objects, no guard needs its object kept or compared, which halves the cost.
  bool are_variables_untouched() const {
    return std::ranges::all_of(
        guards_, [](const Guard& guard) { return variable_of(guard) == guard.pinned; });
  }

  /// A borrowed reference, or null, for a guard that loads a global or a cell.
  static PyObject* variable_of(const Guard& guard) {
    PyObject* const key = guard.key.ptr();
    if (PyCell_Check(key)) return PyCell_GET(key);
    return PyDict_GetItemWithError(PyTuple_GET_ITEM(key, 0), PyTuple_GET_ITEM(key, 1));
  }

  bool run(const CallArguments& given, Objects& objects) const;
  static nb::object load(const Guard& guard, const CallArguments& given, const Objects& objects);
  bool passes(const Guard& guard, nb::handle object, const Objects& objects) const;

  std::vector<Guard> guards_;
  std::vector<std::size_t> inputs_;
  bool only_pins_variables_ = true;
};

}  // namespace ridgeline::python
