// Whether watched code can reach an argument's memory by another way than through the argument.
//
// If `x` is also a global, or a view of `self.buffer`, NumPy could use it behind our back.
#pragma once

#include <unordered_set>

#include "jit/memory.h"

namespace ridgeline::python::jit {

/// One search of Python's objects. It goes through containers, and through the attributes that the
/// code names. An object that can run code of its own for an operator or an attribute, as a
/// DataFrame can, is searched whole.
class Reach {
 public:
  /// It looks for plain arrays that overlap the stand-ins `views`, and gives up after
  /// `most_objects`.
  Reach(std::span<PyObject* const> views, std::span<PyObject* const> attributes,
        std::int64_t most_objects);

  /// These return true if they find one, or cannot rule it out.
  bool finds_from(nb::handle object);
  bool finds_in(nb::handle dict, std::span<PyObject* const> names);

  std::int64_t object_count() const { return count_; }

 private:
  struct Found {
    nb::object object;
    bool is_whole;
  };

  void add(PyObject* object, bool is_whole);
  /// False if the search must give up.
  bool pay_for(std::span<PyObject* const> names);
  void add_named(PyObject* dict, std::span<PyObject* const> names);
  void add_referents(PyObject* object, bool is_whole);
  bool add_attributes(PyObject* object);
  bool finds();

  std::span<PyObject* const> views_;
  std::span<PyObject* const> attributes_;
  std::int64_t most_objects_;
  std::int64_t count_ = 0;
  bool has_found_ = false;
  Few<Found, 16> open_;
  std::unordered_set<std::uintptr_t> seen_;  ///< addresses, plus one if they are searched whole
};

}  // namespace ridgeline::python::jit
