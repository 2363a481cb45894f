#include "jit/session.h"

#include <nanobind/stl/string.h>

#include <cstring>

#include "calls/gil.h"
#include "jit/frames.h"
#include "jit/support.h"
#include "ridgeline/factories.h"

namespace ridgeline::python::jit {
namespace {

/// A loop's work runs at the end of the iteration in which it reaches this many operations, so each
/// kernel has whole iterations, and recurs. Deeper kernels would take longer to compile.
constexpr std::size_t loop_depth = 16;
constexpr std::size_t max_depth = 256;
/// A plain array of more bytes is not copied: the operation that meets it runs at once.
constexpr std::int64_t largest_copy = 1 << 15;

/// Those of all threads, the newest last. The GIL guards it.
std::vector<Session*>& sessions() {
  static auto& all = *new std::vector<Session*>;
  return all;
}

/// With the same strides, which decide the layouts of results.
Tensor copy_of(nb::handle array, const Tensor& tensor) {
  Tensor copy = empty_strided(tensor.sizes(), tensor.strides(), tensor.dtype());
  const auto [begin, end] = addresses_of(array);
  const std::int64_t before = reinterpret_cast<std::intptr_t>(tensor.data()) - begin;
  std::memcpy(static_cast<char*>(copy.data()) - before, fields(array).data - before, end - begin);
  return copy;
}

/// NumPy copies such an operand only sometimes, and otherwise its own order of work decides the
/// result. A short shift, such as that of a grid's border, is the same either way.
bool reads_what_it_writes(const Operands& operands, const Operation& operation) {
  for (const std::size_t written : operation.outline->written) {
    const Input& target = operation.inputs[written];
    for (std::size_t i = 0; i < operands.inputs.size(); ++i) {
      const Input& other = operation.inputs[i];
      if (!other.tensor.defined() || other.memory != target.memory ||
          !overlap(addresses_of(operands.inputs[i]), addresses_of(operands.inputs[written]))) {
        continue;
      }
      const bool is_short_or_same =
          other.tensor.data() == target.tensor.data() || operation.outline->work < large_count;
      if (!is_short_or_same || !has_same_layout(operands.inputs[i], operands.inputs[written]))
        return true;
    }
  }
  return false;
}

/// What NumPy would read and write for it.
std::int64_t traffic_of(const Operation& operation) {
  const auto bytes_of = [&](const Tensor& it) {
    return it.defined() ? std::min(it.numel(), operation.outline->work) * itemsize(it.dtype()) : 0;
  };
  std::int64_t bytes = 0;
  for (const Input& input : operation.inputs) bytes += bytes_of(input.tensor);
  for (const std::size_t i : operation.outline->written)
    bytes += bytes_of(operation.inputs[i].tensor);
  for (const Tensor& output : operation.outline->outputs) bytes += bytes_of(output);
  return bytes;
}

}  // namespace

Session::Lock::Lock(Session& session) : session_(session) {
  // The GIL guards the lock itself. Threads hardly ever share a stand-in, so they may poll. They
  // take turns, since the session's own thread may hold the lock whenever it gives up the GIL.
  if (session.lock_depth_ == 0 || session.lock_holder_ != std::this_thread::get_id()) {
    for (const std::uint64_t turn = session.turns_given_++; turn != session.turns_done_;) {
      const WithoutGil waiting(nullptr);
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    session.lock_holder_ = std::this_thread::get_id();
  }
  ++session.lock_depth_;
}

Session::Lock::~Lock() {
  if (--session_.lock_depth_ == 0) ++session_.turns_done_;
}

Session::Session(Listener& listener, nb::handle log, std::function<void()> before_using_argument)
    : listener_(listener),
      log_(log),
      before_using_argument_(std::move(before_using_argument)),
      pending_(stand_ins_, std::bind_front(&Session::note_kernel, this)) {
  sessions().push_back(this);
}

Session::~Session() { std::erase(sessions(), this); }

Session& Session::of(nb::handle stand_in) {
  return **std::find_if(sessions().rbegin(), sessions().rend(),
                        [&](const Session* it) { return it->stand_ins_.find(stand_in); });
}

bool Session::is_in_watched_code() const {
  if (Listener::current() != &listener_) return false;
  const Frame frame = Frame::current();
  return frame && listener_.watches(frame.code());
}

nb::object Session::apply(const NumpyCall& call) {
  const Operands operands(call);
  const int suspensions = suspensions_;
  const auto is_ours = [&](PyObject* it) { return stand_ins_.find(it) != nullptr; };
  if (operands.are_foreign || !std::ranges::all_of(operands.stand_ins, is_ours)) {
    log("numpy", call.callable(), nb::str("an operand is no plain array or number"));
    suspend(nb::none());
    return call.run();
  }
  budget_.spend(Cost::operation);
  bool is_view = call.effect == Effect::view;
  if (!is_view) {
    const Lock lock(*this);
    std::string reason;
    if (suspensions == suspensions_) {
      if (nb::object result = try_to_record(call, operands, is_view, reason)) return result;
    }
    if (log_ && !reason.empty()) log("numpy", call.callable(), nb::cast(reason));
  }
  return suspensions == suspensions_ ? run_in_numpy(call, operands, is_view) : call.run();
}

bool Session::touches_pending_work(const Operands& operands, bool may_write) const {
  return std::ranges::any_of(operands.stand_ins, [&](PyObject* array) {
    const Memory& memory = **stand_ins_.find(array);
    return !memory.is_computed() || memory.is_written || (may_write && memory.is_read);
  });
}

/// Small operands make large work only by broadcasting, or by repeating.
bool Session::is_worth_a_lookup(const NumpyCall& call, const Operands& operands) const {
  if (touches_pending_work(operands, call.effect == Effect::unknown)) return true;
  if (call.is_for_one_element) return false;
  double product = 1;
  nb::handle last;
  for (PyObject* const input : operands.inputs) {
    if (!is_array(input)) continue;
    const bool is_in_step = call.effect == Effect::elementwise && last &&
                            std::ranges::equal(shape_of(last), shape_of(input));
    if (!is_in_step) product *= static_cast<double>(size_of(input));
    last = input;
  }
  return product >= large_count;
}

bool Session::may_defer() {
  PyObject* state = nullptr;
  if (PyContextVar_Get(support().error_state.ptr(), Py_None, &state) < 0) throw nb::python_error();
  if (nb::object now = nb::steal(state); !now.is(error_state_)) {
    const Listener::Pause unwatched;
    raises_ = nb::cast<bool>(support().raises_for_floats());
    error_state_ = std::move(now);
  }
  return !raises_;
}

nb::object Session::try_to_record(const NumpyCall& call, const Operands& operands, bool& is_view,
                                  std::string& reason) {
  const auto refuse = [&](std::string_view why) {
    if (log_) reason = why;
    return nb::object();
  };
  if (!is_worth_a_lookup(call, operands)) return refuse("its arrays are small");
  if (!operands.suit_kernels) return refuse("no kernel takes one of its operands");

  Operation operation;
  Few<Argument, 6> arguments;
  operation.inputs.reserve(operands.inputs.size());
  for (PyObject* const object : operands.inputs) {
    Input& input = operation.inputs.emplace_back();
    if (is_array(object)) {
      input.tensor = numpy::borrow(object);
    } else {
      input.number = number_of(object);
    }
    arguments.push_back(input.argument());
    if (is_stand_in(object)) input.memory = *stand_ins_.find(object);
    if (!input.is_pending()) continue;
    const PyArrayObject_fields& root = fields(input.memory->root);
    if (root.descr != fields(object).descr)
      return refuse("it reads pending bytes as another dtype");
    input.offset = (fields(object).data - root.data) / itemsize(input.tensor.dtype());
  }

  // Python code runs here, and a finaliser or a signal's handler may then touch a stand-in.
  const int suspensions = suspensions_;
  const Found found = find_outline(call, operands, span_of(arguments), budget_);
  const bool is_allowed = may_defer();
  if (suspensions != suspensions_) return {};
  if (const auto* const why = std::get_if<std::string>(&found)) return refuse(*why);
  operation.outline = std::get<0>(found);
  const Outline& outline = *operation.outline;
  is_view = outline.is_view;
  if (is_view) return {};
  if (!is_allowed) {
    suspend(nb::none());  // On plain arrays, NumPy can reuse its temporaries.
    return refuse("floating-point errors are to raise");
  }
  if (reads_what_it_writes(operands, operation)) return refuse("it reads what it overwrites");
  const bool joins = touches_pending_work(operands, !outline.written.empty());
  if (!joins && outline.work < large_count) return refuse("its arrays are small");
  if (!joins && outline.recipe->needs_company) return refuse("by itself it is as fast there");
  if (!pending_.has_room_for(outline)) return refuse("a kernel would need more memory");
  const auto is_argument = [](const Input& it) { return it.memory && it.memory->is_borrowed(); };
  if (std::ranges::any_of(operation.inputs, is_argument)) before_using_argument_();
  if (suspensions != suspensions_) return {};
  budget_.add_saving(traffic_of(operation), joins);
  operation.is_elementwise = call.effect == Effect::elementwise && outline.outputs.size() == 1;
  return record(call, operands, std::move(operation), reason);
}

nb::object Session::record(const NumpyCall& call, const Operands& operands, Operation operation,
                           std::string& failure) {
  const std::shared_ptr<const Outline> outline = operation.outline;
  const Recipe& recipe = *outline->recipe;
  // NumPy may write to a plain array without our knowing, and read it too.
  bool runs_at_once = outline->can_fail;
  for (std::size_t i = 0; i < operands.inputs.size(); ++i) {
    PyObject* const object = operands.inputs[i];
    if (!is_plain(object)) continue;
    const auto [begin, end] = addresses_of(object);
    const bool is_copied =
        end - begin <= largest_copy && std::ranges::count(outline->written, i) == 0;
    if (is_copied) operation.inputs[i].tensor = copy_of(object, operation.inputs[i].tensor);
    runs_at_once |= !is_copied;
  }

  Few<nb::object, 1> arrays;
  Few<Memory*, 1> made;
  for (const Tensor& output : outline->outputs) {
    arrays.push_back(numpy::array_over(output));
    operation.results.push_back(stand_ins_.add_root(arrays.back(), Memory::State::unallocated));
    made.push_back(operation.results.back().get());
    runs_at_once |= output.dim() == 0;
  }
  pending_.add(std::move(operation));
  has_recorded_ = true;
  if (runs_at_once) {
    flush([&] {
      try {
        pending_.run_for(span_of(made));
      } catch (const Error& error) {
        if (!outline->can_fail || dynamic_cast<const MemoryError*>(&error) != nullptr) throw;
        pending_.remove_last();
        failure = error.what();
      }
    });
    if (!failure.empty()) return {};
  } else if (pending_.size() >= max_depth) {
    flush_all();
  }
  if (log_) log("fused", call.callable(), nb::none());

  auto next = arrays.begin();
  const auto item = [&](std::size_t i) {
    const int result = recipe.results[i];
    if (result >= 0) return nb::borrow(operands.inputs[result]);
    const nb::object& array = *next++;
    if (fields(array).nd > 0) return array;
    stand_ins_.forget(array);
    reveal(array);
    return result == Recipe::new_scalar ? nb::object(array[nb::tuple()]) : array;
  };
  if (recipe.holder) return recipe.holder(build_tuple(recipe.results.size(), item));
  return recipe.results.empty() ? nb::none() : item(0);
}

void Session::flush(const std::function<void()>& run) {
  const Lock lock(*this);
  if (pending_.empty()) return;
  try {
    core::translating_bad_alloc(run);
  } catch (const std::exception&) {
    pending_.abandon();
    throw;
  }
}

void Session::flush_all() {
  flush([&] { pending_.run_all(); });
}

void Session::release_orphans() {
  if (pending_.has_orphans()) flush_all();
}

void Session::bound_memory() {
  if (pending_.holds_more_than_numpy()) flush_all();
}

void Session::bound_depth() {
  if (pending_.size() >= loop_depth) flush_all();
}

void Session::suspend(nb::handle cause) {
  const std::shared_ptr<Session> alive = shared_from_this();
  const Lock lock(*this);
  error_state_.reset();  // The code that runs next may turn warnings into errors.
  if (stand_ins_.empty()) return;
  if (!cause.is_none()) log("suspended", cause, nb::none());
  budget_.spend(Cost::operation);
  const auto finish = [&] {
    ++suspensions_;
    stand_ins_.reveal_all();
    pending_.forget_peak();
  };
  try {
    flush_all();
  } catch (const std::exception&) {
    finish();
    throw;
  }
  finish();
}

void Session::note_kernel(std::span<Operation* const> operations, const KernelCall& call) {
  budget_.spend(Cost::kernel);
  if (call.has_planned()) budget_.spend(FirstCost::plan, call.kernel());
  if (!log_) return;
  std::int64_t unfused = 0;
  for (const Operation* const it : operations) unfused += it->is_repeated ? 0 : traffic_of(*it);
  log("kernel", nb::int_(operations.size()), nb::make_tuple(unfused, call.traffic()));
}

void Session::log(const char* kind, nb::handle subject, nb::handle detail) {
  if (!log_) return;
  // Until the function returns, the line is the innermost of the code that is watched.
  nb::object place = nb::none();
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; Listener::current() == &listener_ && frame && !frame.is_none();
       frame = frame.attr("f_back")) {
    const nb::object code = frame.attr("f_code");
    if (!listener_.watches(code.ptr())) continue;
    place = nb::make_tuple(code.attr("co_filename"), frame.attr("f_lineno"));
    break;
  }
  log_.attr("append")(nb::make_tuple(kind, place, subject, detail));
}

nb::object apply(nb::handle self, const NumpyCall& call) {
  if (is_stand_in(self) && Session::of(self).is_in_watched_code())
    return Session::of(self).apply(call);
  expose(self, "code that is not watched");
  return call.run();
}

void expose(nb::handle self, const char* cause) {
  if (is_stand_in(self)) Session::of(self).suspend(nb::str(cause));
}

}  // namespace ridgeline::python::jit
