// The warm path of a fused function. When no trace serves a call, it asks its subclass, in Python,
// for another.
//
// A trace serves a call if three things agree, from the cheapest on: the kinds of the arguments,
// its guards on Python's objects, and the guards on sizes and numbers. Those last are nodes of its
// graph, so a plan that exists for the call has already passed them.

#include <algorithm>

#include "calls/frame.h"
#include "calls/kernel.h"
#include "calls/vectorcall.h"
#include "tracing/guards.h"
#include "tracing/trace.h"
#include "values.h"

namespace ridgeline::python {
namespace {

using runtime::KernelImpl;

/// Each argument gives its type. An array also gives its dtype, rank and device, and says whether
/// it is the very object that an earlier one is.
using Key = boost::container::small_vector<std::uintptr_t, 12>;

/// A call's own arrays and numbers, and then those that a trace captured.
class Call {
 public:
  Call(nb::handle self, const Given& given, std::size_t captured_capacity)
      : frame(given.all().size() + captured_capacity) {
    std::size_t i = 0;
    try {
      for (; i < given.all().size(); ++i) add_argument(given.objects[i], i >= given.positional);
    } catch (const Error&) {
      core::rethrow_in_context(fmt::format("{}: argument {}", utf8(self.attr("__name__")), i + 1));
    }
  }

  /// Returns what the key would hold of these.
  template <class Objects>
  Key add_captured(const Objects& objects) {
    Key captured;
    Arrays arrays = arrays_;
    for (const nb::handle object : objects) {
      frame.add_captured(object, kinds_of(object));
      describe_last(object.ptr(), arrays, captured);
    }
    return captured;
  }

  Frame frame;
  Key key;
  Generator* generator = nullptr;

 private:
  using Arrays = boost::container::small_vector<PyObject*, 12>;

  /// Adds to `words` what a key holds of the object last added to the frame, besides its type.
  [[gnu::always_inline]] void describe_last(PyObject* object, Arrays& arrays, Key& words) const {
    const Argument& argument = frame.arguments().back();
    if (argument.kind() != Argument::Kind::tensor) return;
    const core::Signature tensor = core::TensorImpl::of(argument.tensor())->signature;
    arrays.push_back(object);
    std::uintptr_t first = 0;
    while (arrays[first] != object) ++first;
    const std::uintptr_t device = tensor.device == Device{} ? 0 : 1 + tensor.device.index;
    words.push_back(first << 32 | device << 16 | static_cast<std::uintptr_t>(tensor.dtype) << 8 |
                    tensor.rank);
  }

  [[gnu::always_inline]] void add_argument(PyObject* object, bool is_keyword) {
    key.push_back(reinterpret_cast<std::uintptr_t>(Py_TYPE(object)));
    if (const Kinds kind = input_kind(object); kind != 0) [[likely]] {
      frame.add(object, kind);
      describe_last(object, arrays_, key);
    } else {
      key.push_back(~std::uintptr_t{0});  // An int may be of either sort.
      if (is_keyword && generator_of(object) != nullptr) generator = generator_of(object);
    }
  }

  Arrays arrays_;
};

/// A `Trace` of `_tracing/trace.py`, which owns every object that the handles here point to.
struct Entry {
  Entry(nb::handle traced, const Given& given)
      : trace(nb::borrow(traced)),
        keywords(nb::borrow(given.keyword_count() > 0 ? given.keywords : nullptr)),
        kernel(kernel_of(traced.attr("kernel"))),
        guards(traced.attr("steps")),
        rebuild(unless_none(traced.attr("rebuild"))),
        draw_seed(unless_none(traced.attr("draw_seed"))),
        family(family_named(utf8(traced.attr("family")))) {}

  static nb::handle unless_none(nb::handle object) {
    return object.is_none() ? nb::handle() : object;
  }

  bool has_same_keywords(const Given& given) const {
    return given.keyword_count() == 0 ? !keywords : keywords && are_equal(keywords, given.keywords);
  }

  /// `plan` is this thread's for the call, or null.
  nb::object run(Call& call, runtime::Executable* plan) const {
    const KernelImpl& impl = KernelImpl::of(kernel);
    if (draw_seed) [[unlikely]] {
      // Only now, so that a trace which turns out not to serve the call draws nothing.
      const std::size_t own = call.frame.arguments().size() - guards.inputs().size();
      call.frame.replace(own + nb::cast<std::size_t>(trace.attr("seed_position")), draw_seed());
      plan = runtime::find_executable(impl, call.frame.arguments());
    }
    nb::object result = call.frame.run(impl, call.generator, plan);
    return rebuild ? checked(PyObject_CallOneArg(rebuild.ptr(), result.ptr())) : result;
  }

  nb::object trace;
  nb::object keywords;
  Kernel kernel;
  Guards guards;
  nb::handle rebuild;    ///< null, or what turns the kernel's result into the function's
  nb::handle draw_seed;  ///< null, or what gives the seed of PyTorch's dropouts
  Family family;         ///< of the results
  Key key;
  Key captured_key;
};

class Dispatcher {
 public:
  nb::object call(nb::handle self, const Given& given) {
    if (is_tracing()) [[unlikely]]
      return forward(self.attr("__wrapped__"), given);
    const std::size_t capacity = most_captured_;
    Call call(self, given, capacity);
    if (nb::object result = try_entries<false>(given, call, capacity)) [[likely]]
      return result;
    if (nb::object result = try_entries<true>(given, call, capacity)) return result;
    return trace_and_run(self, given);
  }

  nb::list traces() const {
    nb::list all;
    for (const auto& entry : entries_) all.append(entry->trace);
    return all;
  }

  /// A module that holds its own fused method is a cycle, which the collector must see.
  int traverse(visitproc visit, void* arg) const {
    for (const auto& entry : entries_) Py_VISIT(entry->trace.ptr());
    return 0;
  }

  void clear() { std::exchange(entries_, {}); }

 private:
  /// More would serve more kinds of call, but every miss tries them all, and each holds a kernel.
  static constexpr std::size_t max_entries = 64;

  static nb::object forward(nb::handle function, const Given& given) {
    return checked(
        PyObject_Vectorcall(function.ptr(), given.objects, given.positional, given.keywords));
  }

  /// Null unless a trace serves the call. Only with `MayPlan` are new layouts and numbers tried.
  template <bool MayPlan>
  nb::object try_entries(const Given& given, Call& call, std::size_t capacity) {
    // By position, since a guard may run Python code that changes the list.
    for (std::size_t i = entries_.size(); i-- > 0;) {
      if (i >= entries_.size() || entries_[i]->key != call.key) continue;
      // Our own reference, since another thread may drop the entry while this one runs.
      const std::shared_ptr<const Entry> entry = entries_[i];
      if (!entry->has_same_keywords(given) || entry->guards.inputs().size() > capacity) continue;
      Guards::Objects objects;
      if (!entry->guards.empty() && !entry->guards.hold(given, objects)) continue;
      const Frame::Mark own = call.frame.mark();
      call.frame.set_family(entry->family);
      if (entry->guards.inputs().empty() || takes_captured(*entry, objects, call)) {
        const KernelImpl& kernel = KernelImpl::of(entry->kernel);
        runtime::Executable* plan = runtime::find_executable(kernel, call.frame.arguments());
        if (MayPlan && plan == nullptr) plan = try_to_plan(kernel, call.frame);
        if (plan != nullptr) return entry->run(call, plan);
      }
      call.frame.rewind(own);
    }
    return {};
  }

  static bool takes_captured(const Entry& entry, const Guards::Objects& objects, Call& call) {
    boost::container::small_vector<nb::handle, 12> inputs;
    for (const std::size_t step : entry.guards.inputs()) inputs.push_back(objects[step]);
    try {
      return call.add_captured(inputs) == entry.captured_key;
    } catch (const Error&) {
      return false;
    }
  }

  /// An error may be a guard's or the user's. Tracing again settles which, and gives the line.
  static runtime::Executable* try_to_plan(const KernelImpl& kernel, const Frame& frame) {
    try {
      return &frame.prepare(kernel);
    } catch (const Error&) {
      return nullptr;
    }
  }

  [[gnu::noinline]] nb::object trace_and_run(nb::handle self, const Given& given) {
    const nb::object traced = forward(self.attr("_trace"), given);
    const auto entry = std::make_shared<Entry>(traced[0], given);
    const nb::object captured = traced[1];
    Call call(self, given, nb::len(captured));
    call.frame.set_family(entry->family);
    entry->key = call.key;
    entry->captured_key = call.add_captured(captured);
    call.frame.prepare(KernelImpl::of(entry->kernel));
    if (nb::cast<bool>(entry->trace.attr("is_reusable"))) keep(entry);
    return entry->run(
        call, runtime::find_executable(KernelImpl::of(entry->kernel), call.frame.arguments()));
  }

  void keep(std::shared_ptr<const Entry> entry) {
    most_captured_ = std::max(most_captured_, entry->guards.inputs().size());
    std::shared_ptr<const Entry> oldest;
    if (entries_.size() == max_entries) {
      oldest = std::move(entries_.front());
      entries_.erase(entries_.begin());
    }
    entries_.push_back(std::move(entry));
  }

  std::vector<std::shared_ptr<const Entry>> entries_;
  std::size_t most_captured_ = 0;
};

/// What a trace with these guards would capture for a call, or None if they do not hold.
nb::object captured_now(nb::handle steps, const nb::tuple& arguments) {
  const Guards guards(steps);
  Guards::Objects objects;
  if (!guards.hold({PySequence_Fast_ITEMS(arguments.ptr()), arguments.size()}, objects)) {
    return nb::none();
  }
  nb::list captured;
  for (const std::size_t step : guards.inputs()) captured.append(objects[step]);
  return captured;
}

}  // namespace

void bind_dispatcher(nb::module_& module) {
  using Type = VectorcallType<Dispatcher>;
  const auto create = [](PyTypeObject* subtype, PyObject* /*arguments*/, PyObject* /*keywords*/) {
    // Python 3.11 does not pass this flag on to a class written in Python.
    if (subtype->tp_call == PyVectorcall_Call) subtype->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    return guarded([&] { return Type::create({}, subtype).release().ptr(); });
  };
  const auto traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    return Type::of(self).traverse(visit, arg);
  };
  const auto clear = [](PyObject* self) {
    Type::of(self).clear();
    return 0;
  };
  // As a class's attribute it is a method, just as its function would be.
  const auto bind = [](PyObject* self, PyObject* instance, PyObject* /*type*/) {
    return guarded([&] {
      const bool binds = instance != nullptr && instance != Py_None &&
                         nb::cast<bool>(nb::handle(self).attr("_is_method"));
      return binds ? PyMethod_New(self, instance) : Py_NewRef(self);
    });
  };
  const nb::handle type = Type::make("ridgeline._C.Dispatcher", Py_TPFLAGS_BASETYPE,
                                     {slot(Py_tp_new, +create), slot(Py_tp_traverse, +traverse),
                                      slot(Py_tp_clear, +clear), slot(Py_tp_descr_get, +bind)});
  add_method(type, "_kept_traces", [](nb::handle self) { return Type::of(self).traces(); });
  module.attr("Dispatcher") = type;
  module.def("captured_now", captured_now);
}

}  // namespace ridgeline::python
