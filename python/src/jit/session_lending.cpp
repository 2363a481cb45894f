// The calls that a session leaves to NumPy, which needs the arrays themselves.

#include "jit/session.h"

namespace ridgeline::python::jit {
namespace {

/// The arrays of a result that is one, or is a new tuple or list.
Few<PyObject*> arrays_in(nb::handle result) {
  if (!result) return {};
  if (is_plain(result)) return {result.ptr()};
  Few<PyObject*> arrays;
  if ((PyTuple_Check(result.ptr()) || PyList_CheckExact(result.ptr())) &&
      Py_REFCNT(result.ptr()) == 1)
    std::ranges::copy_if(items_in(result), std::back_inserter(arrays), is_plain);
  return arrays;
}

/// A view from NumPy's stride tricks keeps its memory alive through an object that is no array. If
/// that memory is `root`'s, this makes it an ordinary view.
void simplify_base(nb::handle array, nb::handle root) {
  PyObject*& base = fields(array).base;
  if (base == nullptr || root_of(array) != array.ptr() || Py_REFCNT(base) != 1) return;
  const core::Extent part = addresses_of(array);
  const core::Extent whole = addresses_of(root);
  if (whole.begin <= part.begin && part.end <= whole.end && !array.is(root))
    Py_SETREF(base, Py_NewRef(root.ptr()));
}

}  // namespace

nb::object Session::run_in_numpy(const NumpyCall& call, const Operands& operands, bool is_view) {
  if (call.effect == Effect::view) return lend(call, operands);
  const int suspensions = suspensions_;
  const bool is_early = touches_pending_work(operands, call.effect == Effect::unknown);
  if (is_view && is_early) {
    // NumPy's Python code may keep a view that we never see, so the memory must not move.
    for (PyObject* const array : operands.stand_ins) (*stand_ins_.find(array))->allocate();
    nb::object result = lend(call, operands);
    // If NumPy has made a copy after all, it has copied elements that were not ready.
    const auto is_copy = [&](PyObject* array) {
      return std::ranges::none_of(operands.inputs, [&](PyObject* input) {
        return is_array(input) && overlap(addresses_of(array), addresses_of(input));
      });
    };
    Few<PyObject*> arrays = arrays_in(result);
    if (is_stand_in(result)) arrays.push_back(result.ptr());
    if (std::ranges::none_of(arrays, is_copy)) return result;
  }
  if (suspensions != suspensions_) return call.run();
  if (is_early) {
    Few<Memory*> wanted;
    for (PyObject* const array : operands.stand_ins) {
      Memory* const memory = stand_ins_.find(array)->get();
      if (!memory->is_computed() && std::ranges::count(wanted, memory) == 0)
        wanted.push_back(memory);
    }
    if (call.effect == Effect::unknown || wanted.empty()) {
      flush_all();
    } else {
      flush([&] { pending_.run_for(span_of(wanted)); });
    }
  }
  if (!is_view) release_orphans();
  return suspensions == suspensions_ ? lend(call, operands) : call.run();
}

/// NumPy gets the arrays with their own type. They become stand-ins again if their reference counts
/// show that nothing but the result has kept a view of them.
nb::object Session::lend(const NumpyCall& call, const Operands& operands) {
  struct Lent {
    nb::object array;
    Py_ssize_t references;
    std::shared_ptr<Memory> memory;
    bool was_stand_in;
  };
  Few<Lent> lent;
  const auto find = [&](PyObject* array) {
    return std::ranges::find_if(lent, [&](const Lent& it) { return it.array.ptr() == array; });
  };
  for (PyObject* const operand : operands.stand_ins) {
    const std::shared_ptr<Memory>& memory = *stand_ins_.find(operand);
    for (PyObject* const array : {operand, memory->root}) {
      if (find(array) != lent.end()) continue;
      lent.push_back({nb::borrow(array), Py_REFCNT(array), memory, is_stand_in(array)});
      reveal(array);
    }
  }

  const int suspensions = suspensions_;
  nb::object result;
  std::exception_ptr error;
  try {
    const Listener::Pause unwatched;
    result = call.run();
  } catch (const nb::python_error&) {
    error = std::current_exception();
  }

  if (suspensions == suspensions_) {
    const Few<PyObject*> arrays = arrays_in(result);
    for (PyObject* const array : arrays) {
      for (const Lent& it : lent) simplify_base(array, it.memory->root);
      const auto source = find(root_of(array));
      if (const auto same = find(array); same != lent.end()) {
        ++same->references;
      } else if (source != lent.end() && Py_REFCNT(array) == 1) {
        ++source->references;
        stand_ins_.add(array, source->memory);
      } else {
        adopt_result(array);
      }
    }
    for (const Lent& it : lent) {
      if (it.was_stand_in) disguise(it.array);
    }
    const auto is_kept = [](const Lent& it) { return Py_REFCNT(it.array.ptr()) > it.references; };
    if (std::ranges::any_of(lent, is_kept)) suspend(call.callable());
  }
  if (error) std::rethrow_exception(error);
  return result;
}

/// A new array may be a view of another, which nothing else refers to.
void Session::adopt_result(nb::handle array) {
  PyObject* const root = root_of(array);
  if (!is_plain(root) || Py_REFCNT(array.ptr()) != 1 || Py_REFCNT(root) != 1 ||
      !owns_memory(root) || !may_stand_in(root) || !may_stand_in(array)) {
    return;
  }
  std::shared_ptr<Memory> memory = stand_ins_.add_root(root, Memory::State::computed);
  if (!array.is(root)) stand_ins_.add(array, std::move(memory));
}

}  // namespace ridgeline::python::jit
