#include "jit/frames.h"

#include <cstdint>

#define Py_BUILD_CORE
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif
#pragma GCC diagnostic pop

namespace ridgeline::python::jit {
namespace {

/// The bits of `co_localspluskinds` for a variable that inner functions share, and for one that an
/// outer function does.
constexpr unsigned char cell_kind = 0x40;
constexpr unsigned char free_kind = 0x80;

#if PY_VERSION_HEX >= 0x030E0000
/// The lowest bit marks a reference that is borrowed.
Variable read(_PyStackRef slot) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {reinterpret_cast<PyObject*>(slot.bits & ~std::uintptr_t{1}), (slot.bits & 1) == 0};
}
#else
Variable read(PyObject* slot) { return {slot, true}; }
#endif

/// From Python 3.12 on, a frame with no code marks each place where C calls the interpreter.
bool is_marker(const _PyInterpreterFrame* frame) {
  return frame != nullptr && frame->owner > FRAME_OWNED_BY_FRAME_OBJECT;
}

}  // namespace

Frame::Frame(_PyInterpreterFrame* frame) : frame_(frame) {
  while (is_marker(frame_)) frame_ = frame_->previous;
}

Frame Frame::current() {
#if PY_VERSION_HEX >= 0x030D0000
  return Frame(PyThreadState_Get()->current_frame);
#else
  return Frame(PyThreadState_Get()->cframe->current_frame);
#endif
}

PyObject* Frame::code() const {
#if PY_VERSION_HEX >= 0x030D0000
  return read(frame_->f_executable).value;
#else
  return reinterpret_cast<PyObject*>(frame_->f_code);
#endif
}

Frame Frame::caller() const { return Frame(frame_->previous); }

bool Frame::is_called_from_c() const {
#if PY_VERSION_HEX >= 0x030C0000
  return is_marker(frame_->previous);
#else
  return frame_->is_entry;
#endif
}

void Frame::add_variables(Variables& variables) const {
  const auto* const object = reinterpret_cast<PyCodeObject*>(code());
  const char* const kinds = PyBytes_AS_STRING(object->co_localspluskinds);
  for (int i = 0; i < object->co_nlocalsplus; ++i) {
    Variable variable = read(frame_->localsplus[i]);
    PyObject* const held = variable.value;
    if (held != nullptr && (kinds[i] & (cell_kind | free_kind)) != 0 && PyCell_Check(held))
      variable = {PyCell_GET(held), (kinds[i] & free_kind) == 0 && Py_REFCNT(held) == 1};
    if (variable.value != nullptr) variables.push_back(variable);
  }
}

}  // namespace ridgeline::python::jit
