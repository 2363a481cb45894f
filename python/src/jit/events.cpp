#include "jit/events.h"

#include <algorithm>
#include <utility>

#if PY_VERSION_HEX < 0x030C0000
#include <opcode.h>
#define Py_BUILD_CORE
#include <internal/pycore_frame.h>
#endif

namespace ridgeline::python::jit {
namespace {

thread_local Listener* newest = nullptr;

#if PY_VERSION_HEX >= 0x030C0000

/// The listeners of all threads. The GIL guards it.
std::vector<const Listener*>& all_listeners() {
  static auto& listeners = *new std::vector<const Listener*>;
  return listeners;
}

// These live as long as the process, from the first `connect` that succeeds.
nb::handle set_local_events;
nb::handle tool;
nb::handle wanted_events;

/// A function stays instrumented between calls, since a change makes the interpreter specialise it
/// afresh. The first event that no listener wants ends that.
Listener* listener_for(PyObject* code) {
  if (newest != nullptr && newest->watches(code)) return newest;
  if (std::ranges::none_of(all_listeners(), [&](const Listener* it) { return it->watches(code); }))
    set_local_events(tool, nb::handle(code), 0);
  return nullptr;
}

/// Every event's arguments are the code, a place in it, and then its own.
template <void (*Deliver)(Listener&, PyObject* const*)>
nb::object callback() {
  const auto call = [](PyObject* /*self*/, PyObject* const* arguments, Py_ssize_t /*count*/) {
    return guarded([&] {
      if (Listener* const listener = listener_for(arguments[0])) Deliver(*listener, arguments);
      return Py_NewRef(Py_None);
    });
  };
  static PyMethodDef definition{"ridgeline_jit",
                                reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(+call)),
                                METH_FASTCALL, nullptr};
  return checked(PyCFunction_New(&definition, nullptr));
}

nb::handle no_argument;

void deliver_call(Listener& listener, PyObject* const* arguments) {
  listener.before_call(arguments[2], no_argument.is(arguments[3]) ? nullptr : arguments[3]);
}

void deliver_line(Listener& listener, PyObject* const* /*arguments*/) { listener.before_line(); }

void deliver_jump(Listener& listener, PyObject* const* arguments) {
  if (PyLong_AsLong(arguments[2]) < PyLong_AsLong(arguments[1])) listener.before_repeat();
}

bool connect() {
  if (tool) return true;
  const nb::object monitoring = nb::module_::import_("sys").attr("monitoring");
  // Python reserves the other four for debuggers, coverage, profilers and optimisers.
  for (const int id : {4, 3}) {
    if (!monitoring.attr("get_tool")(id).is_none()) continue;
    monitoring.attr("use_tool_id")(id, "ridgeline.jit");
    int events = 0;
    const auto subscribe = [&](const char* name, const nb::object& function) {
      const int event = nb::cast<int>(monitoring.attr("events").attr(name));
      monitoring.attr("register_callback")(id, event, function);
      events |= event;
    };
    subscribe("CALL", callback<deliver_call>());
    subscribe("LINE", callback<deliver_line>());
    subscribe("JUMP", callback<deliver_jump>());
    set_local_events = nb::object(monitoring.attr("set_local_events")).release();
    no_argument = nb::object(monitoring.attr("MISSING")).release();
    wanted_events = nb::int_(events).release();
    tool = nb::int_(id).release();
    return true;
  }
  return false;
}

void begin(const Listener* listener) { all_listeners().push_back(listener); }
void end(const Listener* listener) { std::erase(all_listeners(), listener); }
void instrument(nb::handle code) { set_local_events(tool, code, wanted_events); }
void set_paused(bool /*is_paused*/) {}

#else

/// The frame is about to run one instruction, whose operands are at the top of its stack.
void deliver_instruction(Listener& listener, PyFrameObject* object) {
  const _PyInterpreterFrame& frame = *object->f_frame;
  const nb::object bytes = checked(PyCode_GetCode(frame.f_code));
  const auto* instruction = reinterpret_cast<const std::uint8_t*>(PyBytes_AS_STRING(bytes.ptr())) +
                            std::ptrdiff_t{2} * _PyInterpreterFrame_LASTI(&frame);
  int argument = instruction[1];
  for (; instruction[0] == EXTENDED_ARG; instruction += 2)
    argument = argument << 8 | instruction[3];
  PyObject* const* const top = frame.localsplus + frame.stacktop;
  switch (instruction[0]) {
    case PRECALL: {
      // Below the arguments are a method and its receiver, or null and the callable.
      PyObject* const* const callable = top - argument - (top[-argument - 2] != nullptr ? 2 : 1);
      return listener.before_call(*callable, callable + 1 < top ? callable[1] : nullptr);
    }
    case CALL_FUNCTION_EX: {
      PyObject* const items = top[-1 - (argument & 1)];
      const bool has_first =
          (PyTuple_Check(items) || PyList_Check(items)) && PySequence_Fast_GET_SIZE(items) > 0;
      return listener.before_call(top[-2 - (argument & 1)],
                                  has_first ? PySequence_Fast_GET_ITEM(items, 0) : nullptr);
    }
    case JUMP_BACKWARD:
    case POP_JUMP_BACKWARD_IF_TRUE:
    case POP_JUMP_BACKWARD_IF_FALSE:
      return listener.before_repeat();
    default:
      return;
  }
}

int trace(PyObject* /*unused*/, PyFrameObject* frame, int event, PyObject* /*argument*/) {
  return guarded([&] {
    if (newest == nullptr) return 0;
    if (!newest->watches(reinterpret_cast<PyObject*>(frame->f_frame->f_code))) {
      if (event == PyTrace_LINE) newest->note_slowed_line();
    } else if (event == PyTrace_CALL) {
      frame->f_trace_opcodes = 1;
    } else if (event == PyTrace_LINE) {
      newest->before_line();
    } else if (event == PyTrace_OPCODE) {
      deliver_instruction(*newest, frame);
    }
    return 0;
  });
}

bool connect() {
  const Py_tracefunc other = PyThreadState_Get()->c_tracefunc;
  return other == nullptr || other == trace;
}

/// This thread's listeners that still want events.
thread_local std::vector<const Listener*> listening;

void begin(const Listener* listener) {
  listening.push_back(listener);
  PyEval_SetTrace(trace, nullptr);
}

void end(const Listener* listener) {
  std::erase(listening, listener);
  if (listening.empty() && PyThreadState_Get()->c_tracefunc == trace)
    PyEval_SetTrace(nullptr, nullptr);
}

void instrument(nb::handle /*code*/) {}
void set_paused(bool is_paused) {
  (is_paused ? PyThreadState_EnterTracing : PyThreadState_LeaveTracing)(PyThreadState_Get());
}

#endif

}  // namespace

bool Listener::is_possible() {
#if defined(Py_GIL_DISABLED) || PY_VERSION_HEX >= 0x03100000
  // Reference counts and the stand-ins' state rely on the GIL, and each Python changes its frames.
  return false;
#else
  // Inside another tool's handler, as at a debugger's prompt, no events come.
  return PyThreadState_Get()->tracing == 0 && connect();
#endif
}

Listener::Listener() : outer_(std::exchange(newest, this)) { begin(this); }

Listener::~Listener() {
  end(this);
  // With greenlets, one that is newer may still be running.
  for (Listener** link = &newest; *link != nullptr; link = &(*link)->outer_) {
    if (*link != this) continue;
    *link = outer_;
    break;
  }
}

Listener* Listener::current() { return newest; }

void Listener::watch(nb::handle code) {
  if (watches(code.ptr())) return;
  instrument(code);
  codes_.push_back(nb::borrow(code));
}

bool Listener::watches(PyObject* code) const {
  return std::ranges::any_of(codes_, [&](const nb::object& it) { return it.ptr() == code; });
}

void Listener::stop_watching() {
  codes_.clear();
  end(this);
}

Listener::Pause::Pause() : paused_(std::exchange(newest, nullptr)) { set_paused(true); }

Listener::Pause::~Pause() {
  set_paused(false);
  newest = paused_;
}

}  // namespace ridgeline::python::jit
