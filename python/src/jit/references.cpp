#include "jit/references.h"

namespace ridgeline::python::jit {
namespace {

/// The arrays in a longer one stay plain, since each line would have to look at them all.
constexpr Py_ssize_t longest_container = 16;

bool is_short_container(PyObject* it) {
  if (PyDict_CheckExact(it)) return PyDict_GET_SIZE(it) <= longest_container;
  return (PyTuple_CheckExact(it) || PyList_CheckExact(it)) && Py_SIZE(it) <= longest_container;
}

}  // namespace

References::References(const Variables& variables) {
  for (const auto [value, is_counted] : variables) {
    if (is_plain(value) || is_short_container(value)) add(value, is_counted ? 1 : 0);
  }
  for (const auto [container, count] : Few<Count, 8>(counts_)) {
    if (is_plain(container) || Py_REFCNT(container) != count) continue;
    const auto visit = [](PyObject* item, void* self) {
      if (is_plain(item)) static_cast<References*>(self)->add(item, 1);
      return 0;
    };
    Py_TYPE(container)->tp_traverse(container, visit, this);
  }
  const auto is_container = [](const Count& it) { return !is_plain(it.object); };
  counts_.erase(std::remove_if(counts_.begin(), counts_.end(), is_container), counts_.end());
}

void References::add(PyObject* object, Py_ssize_t count) {
  const auto known = std::ranges::find(counts_, object, &Count::object);
  (known != counts_.end() ? *known : counts_.emplace_back(Count{object, 0})).count += count;
}

void References::add_roots() {
  for (const Count& it : Few<Count, 8>(counts_)) {
    if (root_of(it.object) != it.object) add(root_of(it.object), 1);
  }
}

std::optional<Few<PyObject*>> References::private_views_of(PyObject* root) const {
  Few<PyObject*> views;
  for (const auto [array, count] : counts_) {
    if (array == root || root_of(array) != root) continue;
    if (Py_REFCNT(array) != count || fields(array).weakreflist != nullptr) return std::nullopt;
    views.push_back(array);
  }
  return views;
}

}  // namespace ridgeline::python::jit
