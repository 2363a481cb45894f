// What a trace assumed about Python's objects, checked on each call without running Python code.
#pragma once

#include <boost/container/small_vector.hpp>
#include <optional>
#include <vector>

#include "calls/signature.h"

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

  bool empty() const { return steps_.empty(); }

  /// Whether every check passes for this call. Fills `objects`.
  bool hold(const Given& given, Objects& objects) const;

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
    Py_ssize_t position = 0;  ///< the key, for the loads that take a position
    Py_ssize_t length = 0;
    /// The step that the check compares with. For an instance, the last earlier one of its class.
    std::optional<std::size_t> other{};
  };

  static nb::object load(const Step& step, const Given& given, const Objects& objects);
  bool passes(const Step& step, nb::handle object, const Objects& objects) const;

  std::vector<Step> steps_;
  std::vector<std::size_t> inputs_;
};

}  // namespace ridgeline::python
