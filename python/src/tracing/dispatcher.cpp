// The warm path of a fused function. When no trace serves a call, it asks its subclass, in Python,
// for another.
//
// A trace serves a call if three things agree, from the cheapest on: the kinds of the arguments,
// its guards on Python's objects, and the guards on sizes and numbers. Those last are nodes of its
// graph, so a plan that exists for the call has already passed them.

#include <algorithm>
#include <boost/smart_ptr/local_shared_ptr.hpp>
#include <boost/smart_ptr/make_local_shared.hpp>
#include <unordered_map>

#include "arrays/torch_profiler.h"
#include "calls/invocation.h"
#include "calls/kernel.h"
#include "calls/vectorcall.h"
#include "core/debug.h"
#include "module.h"
#include "tracing/guards.h"
#include "tracing/trace.h"

namespace ridgeline::python {
namespace {

/// Each argument gives its type. An array also gives its dtype, rank and device, and the position
/// of any earlier argument that is the very same object. One that requires grad gives the grad
/// mode.
using Key = boost::container::small_vector<std::uintptr_t, 12>;
using Objects = std::span<PyObject* const>;

/// Unlike ==, which calls memcmp, this is inlined.
bool same_words(const Key& a, const Key& b) {
  if (a.size() != b.size()) return false;
  std::uintptr_t differences = 0;
  for (std::size_t i = 0; i < a.size(); ++i) differences |= a[i] ^ b[i];
  return differences == 0;
}

/// Finds where an object first stands in a list. Only a long list repays an index.
class FirstPlaces {
 public:
  explicit FirstPlaces(Objects objects) : objects_(objects) {}

  /// Absent unless it is among the first `count`.
  std::optional<std::size_t> find(PyObject* object, std::size_t count) {
    constexpr std::size_t most_searched = 32;
    if (count > most_searched) [[unlikely]]
      return look_up(object, count);
    for (std::size_t i = 0; i < count; ++i) {
      if (objects_[i] == object) [[unlikely]]
        return i;
    }
    return std::nullopt;
  }

 private:
  [[gnu::noinline]] std::optional<std::size_t> look_up(PyObject* object, std::size_t count) {
    if (!index_) {
      index_ = std::make_unique<Index>(objects_.size());
      for (std::size_t i = 0; i < objects_.size(); ++i) index_->try_emplace(objects_[i], i);
    }
    const auto found = index_->find(object);
    return found != index_->end() && found->second < count ? std::optional(found->second)
                                                           : std::nullopt;
  }

  using Index = std::unordered_map<PyObject*, std::size_t>;
  Objects objects_;
  std::unique_ptr<Index> index_;
};

/// A call's own arrays and numbers, and then those that a trace captured.
class Call {
 public:
  Call(const CallArguments& given, std::size_t captured_capacity)
      : invocation(given.all().size() + captured_capacity), own_(given.all()) {}

  /// Call it first.
  void add_own(nb::handle self, const CallArguments& given) {
    for (std::size_t i = 0; i < own_.size(); ++i) {
      const auto name = [&] {
        return fmt::format("{}: argument {}", utf8(self.attr("__name__")), i + 1);
      };
      core::in_context(name, [&] { add_argument(i, i >= given.positional); });
    }
  }

  /// Returns the key of these alone.
  Key add_captured(Objects captured) {
    Key words;
    FirstPlaces places(captured);
    for (std::size_t i = 0; i < captured.size(); ++i) {
      const Kinds kind = kinds_of(captured[i]);
      invocation.add_unchecked(captured[i], kind);
      if (kind != kinds::tensor) continue;
      describe_array(captured[i], own_.size(), words);
      if (const auto place = places.find(captured[i], i))
        words.emplace_back(word(own_.size() + *place, twin));
    }
    return words;
  }

  Invocation invocation;
  Key key;
  Generator* generator = nullptr;

 private:
  /// Each word says what it is, so two calls that differ cannot have the same key.
  enum Mark : std::uintptr_t { on_gpu = 1, twin, fixed, number, array, copied, requires_grad };
  static std::uintptr_t word(std::uintptr_t value, Mark mark) { return value << 3 | mark; }
  static std::uintptr_t type_of(PyObject* object) {
    return reinterpret_cast<std::uintptr_t>(Py_TYPE(object));
  }

  /// `object` is the one last added to the invocation, after `earlier` of the call's own.
  void describe_array(PyObject* object, std::size_t earlier, Key& words) {
    const core::Signature tensor =
        detail::TensorImpl::of(is_tensor(object) ? unwrap(object)
                                                 : invocation.arguments().back().tensor())
            ->signature;
    const auto dtype = static_cast<std::uintptr_t>(tensor.dtype);
    words.emplace_back(word(type_of(object) << 12 | dtype << 8 | tensor.rank, array));
    if (tensor.device != Device{}) words.emplace_back(word(tensor.device.index, on_gpu));
    if (invocation.is_last_a_copy()) [[unlikely]]
      words.emplace_back(word(numpy::is_swapped(object) ? 1 : 0, copied));
    if (const auto place = own_places_.find(object, earlier))
      words.emplace_back(word(*place, twin));
  }

  void add_argument(std::size_t position, bool is_keyword) {
    PyObject* const object = own_[position];
    const Kinds kind = input_kind(object);
    if (kind != 0) [[likely]]
      invocation.add_unchecked(object, kind);
    if (kind == kinds::tensor) [[likely]] {
      describe_array(object, position, key);
      if (invocation.is_torchs(object) && torch::requires_grad(object))
        key.emplace_back(word(torch::is_grad_enabled() ? 1 : 0, requires_grad));
      return;
    }
    key.emplace_back(word(type_of(object), kind != 0 ? number : fixed));
    if (is_keyword && kind == 0 && nb::isinstance<Generator>(object))
      generator = optional_generator(object);
  }

  Objects own_;
  FirstPlaces own_places_{own_};
};

/// A `Trace` of `_tracing/trace.py`, which owns every object that the handles here point to.
struct Entry {
  Entry(nb::handle traced, const CallArguments& given)
      : trace(nb::borrow(traced)),
        keywords(nb::borrow(given.keyword_count() > 0 ? given.keywords : nullptr)),
        kernel(kernel_of(traced.attr("kernel"))),
        guards(traced.attr("guards")),
        rebuild(unless_none(traced.attr("rebuild"))),
        accepts(unless_none(traced.attr("accepts"))),
        draw_seed(unless_none(traced.attr("draw_seed"))),
        family(family_named(utf8(traced.attr("family")))),
        held_bytes(nb::cast<std::int64_t>(traced.attr("held_bytes"))) {
    for (const nb::handle guard : traced.attr("returned_guards"))
      returned_guards.push_back(nb::cast<std::size_t>(guard));
    for (const nb::handle name : traced.attr("result_families")) {
      result_families.push_back(name.is_none() ? std::optional<Family>()
                                               : family_named(utf8(name)));
    }
  }

  static nb::handle unless_none(nb::handle object) {
    return object.is_none() ? nb::handle() : object;
  }

  bool has_same_keywords(const CallArguments& given) const {
    return given.keyword_count() == 0 ? !keywords : keywords && are_equal(keywords, given.keywords);
  }

  /// `plan` is this thread's for the call, or null. `objects` has those of the `returned_guards`.
  /// Null if the function must run unfused, and then nothing has happened.
  nb::object run(nb::handle self, Call& call, runtime::Executable* plan,
                 const Guards::Objects& objects) const {
    if (torch::is_profiling()) [[unlikely]]
      return run_profiled(self, call, objects);
    return run_unseen(call, plan, objects);
  }

  [[gnu::noinline]] nb::object run_profiled(nb::handle self, Call& call,
                                            const Guards::Objects& objects) const {
    const torch::ProfiledRange range(self.attr("__name__"));
    return run_unseen(call,
                      runtime::find_executable(KernelImpl::of(kernel), call.invocation.arguments()),
                      objects);
  }

  nb::object run_unseen(Call& call, runtime::Executable* plan,
                        const Guards::Objects& objects) const {
    const KernelImpl& impl = KernelImpl::of(kernel);
    if (accepts) [[unlikely]] {
      if (!nb::cast<bool>(call_with_returned(accepts, {}, objects))) return {};
      plan = runtime::find_executable(impl, call.invocation.arguments());
    }
    if (draw_seed) [[unlikely]] {
      // The seed is drawn last, so that a trace which does not serve the call leaves the generator
      // alone.
      const std::size_t own = call.invocation.arguments().size() - guards.inputs().size();
      call.invocation.set_seed(own + nb::cast<std::size_t>(trace.attr("seed_position")),
                               draw_seed());
      plan = runtime::find_executable(impl, call.invocation.arguments());
    }
    call.invocation.set_result_families(result_families);
    nb::object result = call.invocation.run(impl, call.generator, plan);
    return rebuild ? call_with_returned(rebuild, result, objects) : std::move(result);
  }

  /// Calls `function` with `first`, unless that is null, and the objects of `returned_guards`.
  nb::object call_with_returned(nb::handle function, nb::handle first,
                                const Guards::Objects& objects) const {
    boost::container::small_vector<PyObject*, 8> parts;
    if (first) parts.push_back(first.ptr());
    for (const std::size_t guard : returned_guards) parts.push_back(objects[guard].ptr());
    return checked(PyObject_Vectorcall(function.ptr(), parts.data(), parts.size(), nullptr));
  }

  nb::object trace;
  nb::object keywords;
  Kernel kernel;
  Guards guards;
  nb::handle rebuild;    ///< null, or what turns the kernel's result into the function's
  nb::handle accepts;    ///< null, or what says whether autograd can take the kernel's results
  nb::handle draw_seed;  ///< null, or what gives the seed of PyTorch's dropouts
  Family family;         ///< whose threads run it, and of a lone result
  std::vector<std::optional<Family>> result_families;
  std::int64_t held_bytes;
  std::vector<std::size_t> returned_guards;  ///< whose objects `rebuild` and `accepts` take
  Key key;
  Key captured_key;
};

/// The GIL guards its count, which so needs no atomic instruction.
using EntryPointer = boost::local_shared_ptr<const Entry>;

class Dispatcher {
 public:
  [[gnu::flatten]] nb::object call(nb::handle self, const CallArguments& given) {
    if (is_tracing()) [[unlikely]]
      return forward(self.attr("__wrapped__"), given);
    const std::size_t capacity = most_captured_;
    Call call(given, capacity);
    try {
      call.add_own(self, given);
    } catch (const std::exception&) {
      if (must_run_unfused(self)) return run_unfused(self, given);
      throw;
    }
    if (nb::object result = try_entries<false>(self, given, call, capacity)) [[likely]]
      return result;
    return plan_or_trace(self, given, call, capacity);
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
  /// More traces would serve more kinds of call, but every miss tries them all, and each holds a
  /// kernel.
  static constexpr std::size_t max_entries = 64;
  /// The limit on the arrays that all but the newest trace hold. More would spare a function with
  /// several large tables from computing them again, but one whose table keeps changing would fill
  /// it all.
  static constexpr std::int64_t max_held_bytes = std::int64_t{64} << 20;

  static nb::object forward(nb::handle function, const CallArguments& given) {
    return checked(
        PyObject_Vectorcall(function.ptr(), given.objects, given.positional, given.keywords));
  }

  /// Whether PyTorch records or transforms this call, and so has to see each of its operators.
  static bool must_run_unfused(nb::handle self) {
    return nb::cast<bool>(self.attr("_must_run_unfused")());
  }

  [[gnu::noinline]] static nb::object run_unfused(nb::handle self, const CallArguments& given) {
    return forward(self.attr("_run_unfused"), given);
  }

  /// Null unless a trace serves the call. Only with `MayPlan` are new layouts and numbers tried.
  template <bool MayPlan>
  nb::object try_entries(nb::handle self, const CallArguments& given, Call& call,
                         std::size_t capacity) {
    // By position, since a guard may run Python code that changes the list.
    for (std::size_t i = entries_.size(); i-- > 0;) {
      if (i >= entries_.size()) continue;
      const auto log_failure = [&](const auto& cause) {
        if (MayPlan && core::debug().log)
          core::write_log(fmt::format("guard failed: trace {}: {}", i + 1, cause()));
      };
      if (!same_words(entries_[i]->key, call.key)) {
        log_failure([] { return "the arguments' types, dtypes, ranks or fixed values differ"; });
        continue;
      }
      // Our own reference, since another thread may drop the entry while this one runs.
      const EntryPointer entry = entries_[i];
      if (!entry->has_same_keywords(given) || entry->guards.inputs().size() > capacity) continue;
      Guards::Objects objects;
      if (!entry->guards.hold(given, objects)) {
        log_failure(
            [&] { return text_of(entry->trace.attr("describe_guard")(objects.size() - 1)); });
        continue;
      }
      const Invocation::Mark own = call.invocation.mark();
      call.invocation.set_family(entry->family);
      if (entry->guards.inputs().empty() || takes_captured(*entry, objects, call)) {
        const KernelImpl& kernel = KernelImpl::of(entry->kernel);
        runtime::Executable* plan = runtime::find_executable(kernel, call.invocation.arguments());
        if (MayPlan && plan == nullptr) plan = try_to_plan(kernel, call.invocation);
        if (plan != nullptr) {
          nb::object result = entry->run(self, call, plan, objects);
          return result ? std::move(result) : run_unfused(self, given);
        }
      }
      log_failure(
          [] { return "a size or a number that Python read, or a captured array, differs"; });
      call.invocation.rewind(own);
    }
    return {};
  }

  static bool takes_captured(const Entry& entry, const Guards::Objects& objects, Call& call) {
    boost::container::small_vector<PyObject*, 12> inputs;
    for (const std::size_t guard : entry.guards.inputs()) inputs.push_back(objects[guard].ptr());
    try {
      return same_words(call.add_captured({inputs.data(), inputs.size()}), entry.captured_key);
    } catch (const Error&) {
      return false;
    }
  }

  /// An error may be a guard's or the user's. Tracing again settles which, and gives the line.
  static runtime::Executable* try_to_plan(const KernelImpl& kernel, const Invocation& invocation) {
    try {
      return &invocation.prepare(kernel);
    } catch (const Error&) {
      return nullptr;
    }
  }

  [[gnu::noinline]] nb::object plan_or_trace(nb::handle self, const CallArguments& given,
                                             Call& call, std::size_t capacity) {
    if (nb::object result = try_entries<true>(self, given, call, capacity)) return result;
    return must_run_unfused(self) ? run_unfused(self, given) : trace_and_run(self, given);
  }

  nb::object trace_and_run(nb::handle self, const CallArguments& given) {
    torch::follow_profiler();
    const core::LogTimer timer;
    const nb::object traced = forward(self.attr("_trace"), given);
    if (core::debug().log) timer.log("traced {}", text_of(self.attr("__name__")));
    const auto entry = boost::make_local_shared<Entry>(traced[0], given);
    const nb::tuple captured = items_of(traced[1]);
    Call call(given, captured.size());
    call.add_own(self, given);
    call.invocation.set_family(entry->family);
    entry->key = call.key;
    entry->captured_key = call.add_captured(items_in(captured));
    call.invocation.prepare(KernelImpl::of(entry->kernel));
    if (nb::cast<bool>(entry->trace.attr("is_reusable"))) keep(entry);
    Guards::Objects objects(items_of(entry->trace.attr("guards")).size());
    for (std::size_t i = 0; i < entry->returned_guards.size(); ++i)
      objects[entry->returned_guards[i]] = traced.attr("returned")[i];
    const KernelImpl& kernel = KernelImpl::of(entry->kernel);
    nb::object result = entry->run(
        self, call, runtime::find_executable(kernel, call.invocation.arguments()), objects);
    return result ? std::move(result) : run_unfused(self, given);
  }

  void keep(EntryPointer entry) {
    most_captured_ = std::max(most_captured_, entry->guards.inputs().size());
    std::int64_t held = 0;
    for (const EntryPointer& kept : entries_) held += kept->held_bytes;
    // They are freed last, since that may run Python code.
    std::vector<EntryPointer> dropped;
    while (entries_.size() >= max_entries || held > max_held_bytes) {
      held -= entries_.front()->held_bytes;
      dropped.push_back(std::move(entries_.front()));
      entries_.erase(entries_.begin());
    }
    entries_.push_back(std::move(entry));
  }

  std::vector<EntryPointer> entries_;
  std::size_t most_captured_ = 0;
};

/// A module's method is a plain function that calls the fused one.
PyObject* bind_fused(PyObject* self, PyObject* instance, PyObject* type) {
  return guarded([&] {
    nb::object bound = checked(bind_if_method(self, instance, type));
    if (bound.is(self) || !torch::is_module(instance)) return bound.release().ptr();
    return PyMethod_New(nb::getattr(self, "_as_function").ptr(), instance);
  });
}

/// What a trace with these guards would capture for a call, or None if they do not hold.
nb::object captured_now(nb::handle list, const nb::tuple& arguments) {
  const Guards guards(list);
  Guards::Objects objects;
  if (!guards.hold({items_in(arguments).data(), arguments.size()}, objects)) {
    return nb::none();
  }
  nb::list captured;
  for (const std::size_t guard : guards.inputs()) captured.append(objects[guard]);
  return captured;
}

}  // namespace

void bind_dispatcher(nb::module_& module) {
  using Type = VectorcallType<Dispatcher>;
  const auto create = [](PyTypeObject* subtype, PyObject* /*arguments*/, PyObject* /*keywords*/) {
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
  const nb::handle type =
      Type::make("ridgeline._C.Dispatcher", Py_TPFLAGS_BASETYPE,
                 {slot(Py_tp_new, +create), slot(Py_tp_traverse, +traverse),
                  slot(Py_tp_clear, +clear), slot(Py_tp_descr_get, bind_fused)});
  add_method(type, "_kept_traces", [](nb::handle self) { return Type::of(self).traces(); });
  module.attr("Dispatcher") = type;
  // A subclass spells out __call__ and __get__ for Dynamo, which can read only Python. This keeps
  // the interpreter from taking that slower way.
  module.def("use_compiled_slots", [](const nb::type_object& subclass) {
    auto* const slots = reinterpret_cast<PyTypeObject*>(subclass.ptr());
    slots->tp_call = PyVectorcall_Call;
    slots->tp_descr_get = bind_fused;
  });
  module.def("captured_now", captured_now);
}

}  // namespace ridgeline::python
