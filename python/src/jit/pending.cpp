#include "jit/pending.h"

#include <ranges>

#include "arrays/owner.h"

namespace ridgeline::python::jit {
namespace {

/// Less than this adds little to the peak of a process's memory.
constexpr std::int64_t few_bytes = 1 << 18;
/// Beyond that, a kernel may exceed NumPy's peak by one part in this many.
constexpr std::int64_t parts_of_peak = 20;

bool contains(const auto& items, const auto& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

/// Only `used_` refers to its root.
bool is_orphan(const Memory& memory) {
  return is_stand_in(memory.root) && Py_REFCNT(memory.root) == 1;
}

bool uses(const Operation& operation, const Memory* memory) {
  return std::ranges::any_of(operation.inputs,
                             [&](const Input& it) { return it.memory.get() == memory; });
}

/// Whether it reads each element of `memory` for that same position of its result, if at all.
bool reads_in_step(const Operation& operation, const Memory* memory) {
  return std::ranges::all_of(operation.inputs, [&](const Input& it) {
    return it.memory.get() != memory ||
           (operation.is_elementwise && it.tensor.data() == fields(memory->root).data &&
            std::ranges::equal(it.tensor.sizes(), shape_of(memory->root)) &&
            std::ranges::equal(it.tensor.strides(), operation.outline->outputs[0].strides()));
  });
}

/// If so, running it twice would be wrong.
bool writes_computed_memory(const Operation* operation) {
  return std::ranges::any_of(operation->outline->written,
                             [&](std::size_t i) { return !operation->inputs[i].is_pending(); });
}

void allocate(std::span<const Store> stores) {
  for (const Store& store : stores) {
    if (store.donor == nullptr) store.memory->allocate();
  }
}

void note_repeats(std::span<Operation* const> selection) {
  for (const Operation* const operation : selection) {
    if (operation->is_repeated) *operation->is_repeated = true;
  }
}

}  // namespace

Pending::Pending(StandIns& stand_ins, Observer observer)
    : stand_ins_(stand_ins), observer_(std::move(observer)) {}

bool Pending::uses_arguments() const {
  return std::ranges::any_of(used_, [](const auto& it) { return it.first->is_borrowed(); });
}

std::int64_t Pending::orphan_bytes() const {
  std::int64_t bytes = 0;
  for (const auto& [memory, root] : used_) bytes += is_orphan(*memory) ? bytes_of(root) : 0;
  return bytes;
}

bool Pending::has_orphans() const { return orphan_bytes() >= few_bytes; }

bool Pending::holds_more_than_numpy() const {
  std::int64_t excess = orphan_bytes();
  if (excess < few_bytes) return false;
  for (const Memory* const memory : live_results()) excess -= bytes_of(memory->root);
  return excess >= few_bytes;
}

bool Pending::has_room_for(const Outline& outline) const {
  // This is under a tenth of what Python and NumPy themselves take.
  constexpr std::int64_t unnoticed_bytes = 2 << 20;
  const std::int64_t held = stand_ins_.borrowed_bytes() + std::max(stand_ins_.bytes(), numpy_peak_);
  return outline.partial_bytes <= unnoticed_bytes + held / 10;
}

void Pending::note_peak(std::int64_t reused) {
  numpy_peak_ = std::max(numpy_peak_, stand_ins_.bytes() - orphan_bytes() - reused);
}

void Pending::add(Operation operation) {
  // NumPy may compute an expression's next value in the place of its last.
  const auto may_be_reused = [&](const Input& it) {
    PyObject* const root = it.memory != nullptr ? it.memory->root : nullptr;
    return root != nullptr && Py_REFCNT(root) == 1 + int{it.memory->is_read} && is_stand_in(root) &&
           it.memory->arrays.size() == 1 && bytes_of(root) == bytes_of(operation.results[0]->root);
  };
  const bool reuses =
      operation.is_elementwise && std::ranges::any_of(operation.inputs, may_be_reused);
  note_peak(reuses ? bytes_of(operation.results[0]->root) : 0);
  note_uses(operations_.emplace_back(std::move(operation)));
}

void Pending::note_uses(const Operation& operation) {
  for (std::size_t i = 0; i < operation.inputs.size(); ++i) {
    const std::shared_ptr<Memory>& memory = operation.inputs[i].memory;
    if (memory == nullptr || !memory->is_computed()) continue;
    if (!memory->is_read) used_.emplace_back(memory, nb::borrow(memory->root));
    memory->is_read = true;
    memory->is_written |= contains(operation.outline->written, i);
  }
}

void Pending::remove_last() {
  Selection rest;
  for (Operation& operation : operations_) rest.push_back(&operation);
  rest.pop_back();
  keep_only(span_of(rest));
}

Pending::Memories Pending::live_results() const {
  Memories live;
  for (const Operation& operation : operations_) {
    for (const std::shared_ptr<Memory>& it : operation.results) {
      if (it->root != nullptr && !it->is_computed()) live.push_back(it.get());
    }
  }
  return live;
}

/// A write to memory that is computed is always needed.
Pending::Selection Pending::needed_for(std::span<Memory* const> wanted) {
  Few<const Memory*, 32> needed(wanted.begin(), wanted.end());
  Selection selection;
  for (Operation& operation : operations_ | std::views::reverse) {
    const auto is_needed = [&](const std::shared_ptr<Memory>& it) {
      return contains(needed, it.get());
    };
    const auto write_is_needed = [&](std::size_t i) {
      return !operation.inputs[i].is_pending() || is_needed(operation.inputs[i].memory);
    };
    if (std::ranges::none_of(operation.results, is_needed) &&
        std::ranges::none_of(operation.outline->written, write_is_needed)) {
      continue;
    }
    selection.push_back(&operation);
    for (const Input& input : operation.inputs) {
      if (input.is_pending() && !is_needed(input.memory)) needed.push_back(input.memory.get());
    }
  }
  std::ranges::reverse(selection);
  return selection;
}

/// A result takes the place of an array that Python has dropped, if it can be computed in place. So
/// `a @ b + 1` needs one array, as it does in NumPy.
Few<Store> Pending::stores_for(std::span<Memory* const> wanted, std::span<Operation* const> now,
                               std::span<Operation* const> later) const {
  Few<Store> stores;
  for (Memory* const memory : wanted) stores.push_back({memory});
  // A call that fails a check is made again, and then needs its inputs as they were.
  if (now.back()->outline->can_fail) return stores;
  for (const auto& [orphan, root] : used_) {
    const auto is_in_step = [&](const Operation* it) { return reads_in_step(*it, orphan.get()); };
    const auto uses_it = [&](const Operation* it) { return uses(*it, orphan.get()); };
    if (!is_orphan(*orphan) || !owns_memory(root) ||
        (fields(root).flags & NPY_ARRAY_WRITEABLE) == 0 || !std::ranges::all_of(now, is_in_step) ||
        std::ranges::any_of(later, uses_it)) {
      continue;
    }
    // The result must be made no earlier than the orphan's last use.
    for (const Operation* const operation : now | std::views::reverse) {
      const auto store = std::ranges::find_if(stores, [&](const Store& it) {
        return operation->is_elementwise && it.memory == operation->results[0].get() &&
               it.donor == nullptr && it.memory->state == Memory::State::unallocated &&
               has_same_layout(it.memory->root, root);
      });
      if (store != stores.end()) *store = {store->memory, orphan.get(), operation};
      if (store != stores.end() || uses_it(operation)) break;
    }
  }
  return stores;
}

bool Pending::fits(KernelCall& call, std::span<const Store> stores) const {
  std::int64_t bytes = stand_ins_.bytes() + call.scratch_bytes();
  for (const Memory* const memory : live_results()) bytes -= bytes_of(memory->root);
  for (const Store& store : stores)
    bytes += store.donor == nullptr ? bytes_of(store.memory->root) : 0;
  return bytes <= numpy_peak_ + numpy_peak_ / parts_of_peak + few_bytes;
}

bool Pending::try_to_run_first(std::size_t count, const Selection& selection) {
  const std::span now = span_of(selection).first(count);
  const std::span later = span_of(selection).subspan(count);
  Memories wanted;
  // Another thread may drop an array while the kernel writes it.
  Few<nb::object, 8> roots;
  for (const Operation* const operation : now) {
    for (std::size_t i = 0; i < operation->results.size(); ++i) {
      const std::shared_ptr<Memory>& memory = operation->results[i];
      if (memory->root != nullptr) {
        roots.push_back(nb::borrow(memory->root));
      } else if (std::ranges::any_of(
                     later, [&](const Operation* it) { return uses(*it, memory.get()); })) {
        // Python has dropped it, so it needs a new root, which is then an orphan.
        memory->root = roots.emplace_back(numpy::array_over(operation->outline->outputs[i])).ptr();
        memory->state = Memory::State::unallocated;
        stand_ins_.add(memory->root, memory);
      } else {
        continue;
      }
      wanted.push_back(memory.get());
    }
  }
  const Few<Store> stores = stores_for(span_of(wanted), now, later);
  KernelCall call(now, span_of(stores));
  if (!fits(call, span_of(stores))) {
    if (count > 1) return false;
    if (now[0]->outline->can_fail) fail<ValueError>("a kernel would need more memory");
  }
  try {
    allocate(span_of(stores));
  } catch (const nb::python_error&) {
    if (count > 1) return false;  // What comes before the result that has no room is still done.
    throw;
  }
  note_repeats(now);
  observer_(now, call);
  call.run();
  if (!later.empty()) rebind(span_of(wanted));
  keep_only(later);
  return true;
}

void Pending::run_all() {
  note_peak();
  while (!operations_.empty()) {
    const Selection selection = needed_for(span_of(live_results()));
    if (selection.size() < operations_.size()) {
      keep_only(span_of(selection));  // This frees the orphans that only the others read.
      continue;
    }
    std::size_t count = selection.size();
    // If its check fails, the operations in its kernel run again without it.
    if (selection.back()->outline->can_fail &&
        std::any_of(selection.begin(), selection.end() - 1, writes_computed_memory))
      --count;
    while (!try_to_run_first(count, selection)) count = (count + 1) / 2;
  }
}

void Pending::run_for(std::span<Memory* const> wanted) {
  const auto writes = [](const Operation& it) { return !it.outline->written.empty(); };
  const auto is_whole = [&](const Operation& it) { return it.results.size() == 1; };
  if (live_results().size() == wanted.size() || std::ranges::any_of(operations_, writes) ||
      !std::ranges::all_of(operations_, is_whole)) {
    return run_all();
  }
  note_peak();
  const Selection selection = needed_for(wanted);
  Few<Store> stores;
  for (Memory* const memory : wanted) stores.push_back({memory});
  KernelCall call(span_of(selection), span_of(stores));
  // Nothing is computed more than twice, and this kernel's next call stores what it can.
  const auto has_run = [](const Operation* it) { return it->is_repeated != nullptr; };
  if (*call.is_repeated() || std::ranges::any_of(selection, has_run) ||
      !fits(call, span_of(stores)))
    return run_all();
  allocate(span_of(stores));
  observer_(span_of(selection), call);
  call.run();

  for (Operation* const operation : selection) operation->is_repeated = call.is_repeated();
  rebind(wanted);
  keep_only(span_of(needed_for(span_of(live_results()))));
}

void Pending::rebind(std::span<Memory* const> computed) {
  for (Operation& operation : operations_) {
    for (Input& input : operation.inputs) {
      if (!contains(computed, input.memory.get())) continue;
      char* const start = fields(input.memory->root).data;
      input.tensor =
          borrow_like(input.tensor, start + input.offset * itemsize(input.tensor.dtype()));
    }
  }
}

void Pending::keep_only(std::span<Operation* const> selection) {
  // What is dropped dies last, since that may run Python code.
  std::vector<Operation> dropped = std::exchange(operations_, {});
  const auto were_used = std::exchange(used_, {});
  for (const auto& [memory, root] : were_used) memory->is_read = memory->is_written = false;
  for (Operation* const operation : selection)
    note_uses(operations_.emplace_back(std::move(*operation)));
}

void Pending::abandon() {
  for (Memory* const memory : live_results()) memory->make_empty();
  keep_only({});
}

}  // namespace ridgeline::python::jit
