// Stand-ins, and the memory that each shares with its views.
//
// A stand-in is a real ndarray whose type has been changed for a while, to one that is no subclass
// of ndarray. So NumPy hands its operations to us, and no compiled code reads its elements. Giving
// it its own type back reveals it, wherever the program has stored it by then.
#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>
#include <unordered_map>

#include "arrays/numpy.h"
#include "arrays/numpy_api.h"
#include "core/layout.h"
#include "errors.h"

namespace ridgeline::python::jit {

template <class T, std::size_t Inline = 4>
using Few = boost::container::small_vector<T, Inline>;

template <class List>
auto span_of(const List& list) {
  return std::span(list.data(), list.size());
}

/// stand_in_type.cpp fills it in.
extern PyTypeObject stand_in_type;

inline bool is_stand_in(nb::handle object) { return Py_TYPE(object.ptr()) == &stand_in_type; }
/// Whether it is an ndarray of no subclass.
inline bool is_plain(nb::handle object) { return Py_TYPE(object.ptr()) == numpy::array_type; }

inline void disguise(nb::handle array) { Py_SET_TYPE(array.ptr(), &stand_in_type); }
inline void reveal(nb::handle array) { Py_SET_TYPE(array.ptr(), numpy::array_type); }

// These take an ndarray or a stand-in.

inline PyArrayObject_fields& fields(nb::handle array) {
  return *reinterpret_cast<PyArrayObject_fields*>(array.ptr());
}
inline Ints shape_of(nb::handle array) {
  return std::span(fields(array).dimensions, fields(array).nd);
}
inline std::int64_t size_of(nb::handle array) { return core::numel(shape_of(array)); }
inline std::int64_t bytes_of(nb::handle array) {
  return size_of(array) * PyDataType_ELSIZE(fields(array).descr);
}
/// The array whose memory it is a view of, or else itself.
inline PyObject* root_of(nb::handle array) {
  PyObject* const base = fields(array).base;
  return base != nullptr && (is_plain(base) || is_stand_in(base)) ? base : array.ptr();
}
/// Whether they have the same dtype, shape and strides.
bool has_same_layout(nb::handle a, nb::handle b);
/// The addresses that its elements lie between.
core::Extent addresses_of(nb::handle array);
inline bool overlap(core::Extent a, core::Extent b) { return a.begin < b.end && b.begin < a.end; }

/// Whether a kernel can take it as it is, and it has elements.
bool suits_kernels(nb::handle array);
/// Whether it also has dimensions, and nothing but references can lead to it.
bool may_stand_in(nb::handle array);
/// Whether it frees its own memory.
inline bool owns_memory(nb::handle array) {
  return (fields(array).flags & NPY_ARRAY_OWNDATA) != 0 && fields(array).base == nullptr;
}

/// What a stand-in shares with its views.
struct Memory {
  enum class State : std::uint8_t { unallocated, allocated, computed };

  /// The base of the views, or null once Python has dropped it. It is a stand-in itself, unless the
  /// memory is an argument's.
  PyObject* root = nullptr;
  Few<PyObject*, 2> arrays{};  ///< the stand-ins, to which this holds no reference
  State state = State::computed;
  // What pending operations do to it.
  bool is_read = false;
  bool is_written = false;

  bool is_computed() const { return state == State::computed; }
  bool is_borrowed() const { return root != nullptr && is_plain(root); }
  /// Gives the arrays memory from NumPy's allocator, if they have none.
  void allocate();
  /// Gives them the memory of `donor`, a root of their size that nothing will read again.
  void take_memory_of(nb::handle donor);
  /// Leaves arrays that will never be computed with no elements.
  void make_empty();
};

/// An address that no read survives, for arrays that have no memory yet.
void* no_address();

/// The stand-ins of one call.
class StandIns {
 public:
  /// Null if the array is not one of these.
  const std::shared_ptr<Memory>* find(nb::handle array) const {
    const auto found = memories_.find(array.ptr());
    return found != memories_.end() ? &found->second : nullptr;
  }
  bool empty() const { return memories_.empty(); }
  /// Of the roots among them, with memory or not.
  std::int64_t bytes() const { return bytes_; }
  /// Of the arguments that have been among them since they were last revealed.
  std::int64_t borrowed_bytes() const { return borrowed_bytes_; }

  /// Disguises a plain array.
  void add(nb::handle array, std::shared_ptr<Memory> memory);
  /// The same for one that is the root of new memory.
  std::shared_ptr<Memory> add_root(nb::handle array, Memory::State state);
  /// The same for views of arguments, whose roots stay plain.
  void add_borrowed(std::span<PyObject* const> views);
  /// Call as the array dies.
  void forget(nb::handle array);
  /// Requires that no work is pending.
  void reveal_all();

 private:
  std::unordered_map<PyObject*, std::shared_ptr<Memory>> memories_;
  std::int64_t bytes_ = 0;
  std::int64_t borrowed_bytes_ = 0;
};

}  // namespace ridgeline::python::jit
