// A row of the operator table as Python calls it, and the matching of a call to a row.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "calls/kinds.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::python {

/// A call's arguments as vectorcall gives them.
struct Given {
  PyObject* const* objects;
  std::size_t positional;
  PyObject* keywords = nullptr;  ///< a tuple of names for the objects after the positional ones

  std::size_t keyword_count() const { return keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords); }
  std::span<PyObject* const> all() const { return {objects, positional + keyword_count()}; }
};

enum class Style : std::uint8_t {
  function,
  method,    ///< the first argument is the parameter `input`, and there is no `out`
  internal,  ///< a function that also has the rows which are not offered to users
};

inline constexpr std::size_t max_parameters = 12;

struct Signature {
  struct Parameter {
    nb::handle name;  ///< interned
    Kinds accepts;
    nb::handle default_value;  ///< null if there is none
    Overflow overflow;
  };

  Signature(ir::Overload overload, Style style);

  ir::Overload overload;
  std::vector<Parameter> parameters;
  std::vector<std::uint8_t> positional;  ///< the parameter that each positional argument is
  std::size_t required = 0;
  bool takes_out;
  /// A method whose only other positional parameter is a list of ints takes them one by one too.
  bool takes_loose_ints = false;
  bool takes_tensors;
  bool gives_tuple;
  nb::handle result_type;      ///< the named tuple, for a row whose results have names
  runtime::KernelImpl kernel;  ///< without `out`, and with no tensors in a list
  std::map<std::pair<ir::Form, std::size_t>, runtime::KernelImpl> other_kernels;
};

/// All that one name, such as "add" or "add_", can mean.
struct Callable {
  std::string name;
  Style style;
  std::vector<std::unique_ptr<Signature>> signatures;
};

/// Null if the table has no such operator. It lives as long as the process.
Callable* find_callable(std::string_view name, Style style);

/// The row's first `count` parameters, with defaults where the call left gaps.
struct Match {
  Signature* signature = nullptr;
  std::size_t count = 0;
  std::array<PyObject*, max_parameters> objects;
  std::array<Kinds, max_parameters> kinds;  ///< a single kind each
  PyObject* out = nullptr;
  nb::object loose_ints{};
};

/// Fills `match` for the first signature that fits. Throws TypeError, with no name before it.
void find_match(const Callable& callable, const Given& given, Match& match);

}  // namespace ridgeline::python
