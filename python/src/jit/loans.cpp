#include "jit/loans.h"

#include <utility>

namespace ridgeline::python::jit {
namespace {

nb::object view_of(PyObject* array) {
  return checked(PyArray_View(reinterpret_cast<PyArrayObject*>(array), nullptr, nullptr));
}

/// Its dtype, sizes and strides.
Few<npy_intp, 8> layout_of(nb::handle array) {
  const PyArrayObject_fields& it = fields(array);
  Few<npy_intp, 8> layout{reinterpret_cast<npy_intp>(it.descr)};
  layout.insert(layout.end(), it.dimensions, it.dimensions + it.nd);
  layout.insert(layout.end(), it.strides, it.strides + it.nd);
  return layout;
}

}  // namespace

Loans::Loans(std::span<PyObject* const> arguments) {
  Few<PyObject*> arrays;
  for (PyObject* const it : arguments) {
    if (!is_plain(it) || fields(it).nd == 0 || !suits_kernels(it) ||
        std::ranges::count(arrays, it) > 0)
      continue;
    PyObject* const root = root_of(it);
    const auto clashes = [&](PyObject* other) {
      return root_of(other) != root && overlap(addresses_of(it), addresses_of(other));
    };
    if (std::ranges::any_of(arrays, clashes)) return;
    arrays.push_back(it);
  }
  for (PyObject* const array : arrays) loans_.push_back({array, {}, Py_REFCNT(root_of(array))});
  for (Loan& loan : loans_) {
    loan.view = view_of(loan.argument);
    loan.flags = fields(loan.view).flags;
    loan.layout = layout_of(loan.view);
  }
  if (std::ranges::any_of(loans_,
                          [](const Loan& it) { return root_of(it.view) != root_of(it.argument); }))
    loans_.clear();
}

PyObject* Loans::view_for(PyObject* argument) const {
  const auto loan = std::ranges::find(loans_, argument, &Loan::argument);
  return loan != loans_.end() ? loan->view.ptr() : argument;
}

PyObject* Loans::argument_for(PyObject* view) const {
  const auto loan =
      std::ranges::find_if(loans_, [&](const Loan& it) { return it.view.ptr() == view; });
  return loan != loans_.end() ? loan->argument : nullptr;
}

Few<PyObject*> Loans::views() const {
  Few<PyObject*> all;
  for (const Loan& loan : loans_) all.push_back(loan.view.ptr());
  return all;
}

std::optional<Py_ssize_t> Loans::outside_references(PyObject* array) const {
  for (const Loan& loan : loans_) {
    if (root_of(loan.view) == array) return loan.outside_references;
  }
  return std::nullopt;
}

void Loans::replace_views_in(PyObject* holder, int depth) const {
  // A view deeper than this, or in a longer container, stays a view. Searching costs each call.
  constexpr int max_depth = 4;
  constexpr Py_ssize_t max_length = 256;
  if (depth == max_depth || PyObject_IS_GC(holder) == 0 || PyType_Check(holder)) return;
  if (PyTuple_Check(holder) || PyList_Check(holder)) {
    const std::span<PyObject*> items = items_in(holder);
    for (PyObject*& item : items.last(std::min<std::size_t>(items.size(), max_length))) {
      if (PyObject* const argument = argument_for(item)) {
        Py_SETREF(item, Py_NewRef(argument));
      } else {
        replace_views_in(item, depth + 1);
      }
    }
  } else if (PyDict_Check(holder) && PyDict_GET_SIZE(holder) <= max_length) {
    for (const auto [key, item] : nb::borrow<nb::dict>(holder)) {
      PyObject* const argument = argument_for(item.ptr());
      if (argument == nullptr) {
        replace_views_in(item.ptr(), depth + 1);
      } else if (PyDict_SetItem(holder, key.ptr(), argument) < 0) {
        throw nb::python_error();
      }
    }
  } else if (Py_TYPE(holder)->tp_dictoffset != 0) {
    replace_views_in(checked(PyObject_GenericGetDict(holder, nullptr)).ptr(), depth);
  }
}

nb::object Loans::give_back(nb::object result, std::span<PyObject* const> holders) const {
  for (const Loan& loan : loans_) {
    PyArrayObject_fields& theirs = fields(loan.argument);
    theirs.flags ^= (fields(loan.view).flags ^ loan.flags) & NPY_ARRAY_WRITEABLE;
    if (layout_of(loan.view) == loan.layout) continue;
    const nb::object changed = view_of(loan.view.ptr());
    std::swap(theirs.nd, fields(changed).nd);
    std::swap(theirs.dimensions, fields(changed).dimensions);
    std::swap(theirs.strides, fields(changed).strides);
    std::swap(theirs.descr, fields(changed).descr);
    PyArray_UpdateFlags(reinterpret_cast<PyArrayObject*>(loan.argument), NPY_ARRAY_UPDATE_ALL);
  }
  if (PyObject* const argument = result ? argument_for(result.ptr()) : nullptr)
    result = nb::borrow(argument);
  const auto has_escaped = [](const Loan& it) { return Py_REFCNT(it.view.ptr()) > 1; };
  if (std::ranges::none_of(loans_, has_escaped)) return result;
  if (result) replace_views_in(result.ptr(), 0);
  for (PyObject* const holder : holders) replace_views_in(holder, 0);
  return result;
}

}  // namespace ridgeline::python::jit
