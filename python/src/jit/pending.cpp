#include "jit/pending.h"

#include <ranges>

#include "arrays/owner.h"

namespace ridgeline::python::jit {
namespace {

bool contains(const auto& items, const auto& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

std::int64_t bytes_of(nb::handle array) {
  return size_of(array) * PyDataType_ELSIZE(fields(array).descr);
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

void note_repeats(std::span<Operation* const> selection) {
  for (const Operation* const operation : selection) {
    if (operation->is_repeated) *operation->is_repeated = true;
  }
}

}  // namespace

bool Pending::writes_computed_memory() const {
  return std::ranges::any_of(used_, [](const auto& it) { return it.first->is_written; });
}

bool Pending::has_orphan(std::int64_t bytes) const {
  return std::ranges::any_of(
      used_, [&](const auto& it) { return is_orphan(*it.first) && bytes_of(it.second) >= bytes; });
}

void Pending::add(Operation operation) {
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
  keep_only(rest);
}

Few<Memory*, 8> Pending::live_results() const {
  Few<Memory*, 8> live;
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
Few<Store> Pending::stores_for(std::span<Memory* const> wanted, const Selection& selection) const {
  Few<Store> stores;
  for (Memory* const memory : wanted) stores.push_back({memory});
  for (const auto& [orphan, root] : used_) {
    const auto is_in_step = [&](const Operation* it) { return reads_in_step(*it, orphan.get()); };
    if (!is_orphan(*orphan) || !owns_memory(root) ||
        (fields(root).flags & NPY_ARRAY_WRITEABLE) == 0 ||
        !std::ranges::all_of(selection, is_in_step)) {
      continue;
    }
    // The result must be made no earlier than the orphan's last use.
    for (const Operation* const operation : selection | std::views::reverse) {
      const auto store = std::ranges::find_if(stores, [&](const Store& it) {
        return operation->is_elementwise && it.memory == operation->results[0].get() &&
               it.donor == nullptr && it.memory->state == Memory::State::unallocated &&
               has_same_layout(it.memory->root, root);
      });
      if (store != stores.end()) *store = {store->memory, orphan.get(), operation};
      if (store != stores.end() || uses(*operation, orphan.get())) break;
    }
  }
  return stores;
}

bool Pending::run_all(const Observer& observer) {
  const Few<Memory*, 8> live = live_results();
  // Another thread may drop an array while the kernel writes it.
  Few<nb::object, 8> roots;
  for (const Memory* const memory : live) roots.push_back(nb::borrow(memory->root));
  bool is_new = false;
  if (const Selection selection = needed_for(span_of(live)); !selection.empty()) {
    // A call that fails a check is made again, and then needs its inputs as they were.
    Few<Store> stores = stores_for(span_of(live), selection);
    if (selection.back()->outline->can_fail) {
      for (Store& store : stores) store = {store.memory};
    }
    KernelCall call(span_of(selection), span_of(stores));
    note_repeats(span_of(selection));
    if (observer) observer(span_of(selection), call);
    is_new = call.run();
  }
  keep_only({});
  return is_new;
}

bool Pending::run_for(std::span<Memory* const> wanted, const Observer& observer) {
  const auto writes = [](const Operation& it) { return !it.outline->written.empty(); };
  const auto is_whole = [&](const Operation& it) { return it.results.size() == 1; };
  if (live_results().size() == wanted.size() || std::ranges::any_of(operations_, writes) ||
      !std::ranges::all_of(operations_, is_whole)) {
    return run_all(observer);
  }
  const Selection selection = needed_for(wanted);
  Few<Store> stores;
  for (Memory* const memory : wanted) stores.push_back({memory});
  KernelCall call(span_of(selection), span_of(stores));
  // Nothing is computed more than twice, and this kernel's next call stores what it can.
  const auto has_run = [](const Operation* it) { return it->is_repeated != nullptr; };
  if (*call.is_repeated() || std::ranges::any_of(selection, has_run)) return run_all(observer);
  if (observer) observer(span_of(selection), call);
  const bool is_new = call.run();

  for (Operation* const operation : selection) operation->is_repeated = call.is_repeated();
  for (Operation& operation : operations_) {
    for (Input& input : operation.inputs) {
      if (!contains(wanted, input.memory.get())) continue;
      char* const start = fields(input.memory->root).data;
      input.tensor =
          borrow_like(input.tensor, start + input.offset * itemsize(input.tensor.dtype()));
    }
  }
  keep_only(needed_for(span_of(live_results())));
  return is_new;
}

void Pending::keep_only(const Selection& selection) {
  // What is dropped dies last, since that may run Python code.
  std::vector<Operation> dropped = std::exchange(operations_, {});
  const auto were_used = std::exchange(used_, {});
  for (const auto& [memory, root] : were_used) memory->is_read = memory->is_written = false;
  for (Operation* const operation : selection) add(std::move(*operation));
}

void Pending::abandon() {
  for (Memory* const memory : live_results()) memory->make_empty();
  keep_only({});
}

}  // namespace ridgeline::python::jit
