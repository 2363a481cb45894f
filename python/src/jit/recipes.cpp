#include "jit/recipes.h"

#include <nanobind/stl/string.h>

#include <deque>

#include "calls/kernel.h"
#include "core/machine.h"
#include "ir/queries.h"
#include "jit/events.h"
#include "jit/support.h"
#include "ops/lowering.h"
#include "ridgeline/factories.h"
#include "ridgeline/threads.h"
#include "runtime/plan_key.h"
#include "tracing/trace.h"

namespace ridgeline::python::jit {
namespace {

/// All recipes are forgotten at this many keys, which a program reaches only if it keeps making new
/// functions or constants.
constexpr std::size_t max_keys = 4096;
/// A key needs several translations if sizes or numbers, such as an axis, choose among graphs. One
/// for which they keep changing is left to NumPy after this many.
constexpr int max_translations = 32;
/// More outlines make each lookup longer, and one that is missing costs a few microseconds.
constexpr std::size_t max_outlines = 32;

/// An outline, and the calls that it serves.
struct Known {
  Key layouts;
  ir::NumberProgram numbers;
  ir::NumberSlots slots;
  std::shared_ptr<const Outline> outline;
};

/// All that is known of the calls with one key.
struct Entry {
  std::vector<nb::object> named;  ///< kept, so that no other object gets an address in the key
  std::vector<std::shared_ptr<const Recipe>> recipes{};  ///< the last to serve first
  std::deque<Known> known{};                             ///< the newest first
  std::vector<Key> refused_layouts{};
  int translations_left = max_translations;
  std::string refusal = "its numbers keep needing other graphs";
};

/// The GIL guards it.
auto& entries() {
  static auto& all = *new std::unordered_map<Key, std::shared_ptr<Entry>, KeyHash>;
  return all;
}

std::shared_ptr<Entry> entry_for(const Operands& operands) {
  const auto found = entries().find(operands.key);
  if (found != entries().end()) return found->second;
  if (entries().size() == max_keys) std::exchange(entries(), {});
  auto entry = std::make_shared<Entry>();
  for (PyObject* const object : operands.named) entry->named.push_back(nb::borrow(object));
  entries().emplace(operands.key, entry);
  return entry;
}

Key layouts_of(std::span<const Argument> arguments) {
  Key key;
  runtime::visit_key(arguments, [&](std::uint64_t word, const auto& items) {
    key.push_back(static_cast<std::int64_t>(word));
    key.insert(key.end(), items.begin(), items.end());
    return true;
  });
  return key;
}

/// A band holds partial results for only a row at a time on each thread.
std::int64_t partial_bytes_of(const ir::Program& program) {
  std::vector<bool> is_reduced(program.buffers.size());
  std::int64_t most = 0;
  for (const ir::Statement& statement : program.statements) {
    if (!is_reduction(statement)) continue;
    for (const ir::Access& read : statement.reads()) {
      if (!buffer_of(read) || !is_reduced[*buffer_of(read)]) continue;
      const auto& [sizes, strides, offset] = program.buffers[*buffer_of(read)].layout;
      // A row has the reduced dimension, and those inside it.
      std::int64_t row = 1;
      for (std::size_t d = 0; d < sizes.size(); ++d)
        row *= strides[d] <= read.strides.back() ? sizes[d] : 1;
      most = std::max(most, std::min(core::numel(sizes), row * get_num_threads()) * read.unit());
    }
    is_reduced[written_buffer(statement)] = true;
  }
  return most;
}

/// Throws unless the program gives either only views, or only whole new arrays.
Outline outline_of(const ir::Program& program) {
  Outline outline;
  for (const std::size_t position : ir::written_arguments(program))
    outline.written.push_back(position);
  const auto is_view = [&](const ir::TensorValue& it) {
    return program.buffers[it.buffer].is_external();
  };
  outline.is_view = outline.written.empty() && std::ranges::all_of(program.outputs, is_view);
  if (outline.is_view) return outline;
  for (const ir::TensorValue& output : program.outputs) {
    const ir::Buffer& buffer = program.buffers[output.buffer];
    const auto& [sizes, strides, offset] = output.layout;
    const std::int64_t count = core::numel(sizes);
    if (is_view(output) || output.dtype != buffer.dtype || offset != 0 || count == 0 ||
        count != core::numel(buffer.layout.sizes) || !core::is_dense(sizes, strides) ||
        std::ranges::count(program.outputs, output.buffer, &ir::TensorValue::buffer) > 1) {
      fail<ValueError>("a result is empty, or is no whole array of its own");
    }
    // NumPy then raises at this line, and not whenever the work is run.
    if (count > core::machine().memory_bytes / itemsize(output.dtype))
      fail<ValueError>("a result is larger than the machine's memory");
    outline.outputs.push_back(
        from_blob(no_address(), sizes, output.dtype, {.strides = Ints(strides)}));
  }
  outline.partial_bytes = partial_bytes_of(program);
  // A write by index is lowered between two copies of its target, which a pass removes.
  const bool scatters =
      !outline.written.empty() && std::ranges::any_of(program.statements, ir::is_scatter);
  for (const ir::Statement& statement : program.statements) {
    if (!scatters || !ir::is_copy(statement))
      outline.work = std::max(outline.work, core::numel(statement.domain.sizes));
    for (const ir::Word& word : statement.words)
      outline.can_fail |= std::holds_alternative<ir::Check>(word);
  }
  return outline;
}

/// Throws if the recipe does not serve the call.
std::shared_ptr<const Outline> add_outline(Entry& entry, std::shared_ptr<const Recipe> recipe,
                                           std::span<const Argument> arguments) {
  const ir::Program program = ops::lower(KernelImpl::of(recipe->kernel).graph, arguments);
  auto outline = std::make_shared<Outline>(outline_of(program));
  outline->can_fail &= !recipe->passes_checks;
  outline->recipe = std::move(recipe);
  if (entry.known.size() == max_outlines) entry.known.pop_back();
  entry.known.push_front(
      {layouts_of(arguments), program.numbers, program.numbers.initial_values(), outline});
  return outline;
}

/// Throws what the table raises.
std::shared_ptr<const Recipe> translate(const NumpyCall& call, const Operands& operands,
                                        std::span<const Argument> arguments) {
  const Listener::Pause unwatched;
  const nb::object translation = support().translation();
  std::size_t next = 0;
  const nb::object items = map_items(tuple_of(call.arguments.all()), [&](nb::handle item) {
    if (next == arguments.size() || !item.is(operands.inputs[next])) return nb::borrow(item);
    const nb::object traced = add_input(translation.attr("graph"), arguments[next++]);
    return translation.attr("stand_for")(traced, item.type());
  });
  const nb::handle keywords = call.arguments.keywords;
  const nb::object made =
      translation.attr("finish")(call.callable(), items, keywords ? keywords : nb::tuple());
  const nb::object holder = made.attr("holder");
  Recipe recipe{kernel_of(made.attr("kernel")),
                {},
                holder.is_none() ? nb::object() : holder,
                nb::cast<bool>(made.attr("needs_company")),
                nb::cast<bool>(made.attr("passes_checks"))};
  for (const nb::handle result : made.attr("results"))
    recipe.results.push_back(nb::cast<int>(result));
  return std::make_shared<const Recipe>(std::move(recipe));
}

}  // namespace

Found find_outline(const NumpyCall& call, const Operands& operands,
                   std::span<const Argument> arguments, Budget& budget) {
  const std::shared_ptr<Entry> entry = entry_for(operands);
  const Key layouts = layouts_of(arguments);
  for (Known& it : entry->known) {
    if (it.layouts == layouts && it.numbers.run(arguments, it.slots)) return it.outline;
  }
  if (std::ranges::count(entry->refused_layouts, layouts) > 0) return entry->refusal;
  auto& recipes = entry->recipes;
  for (auto recipe = recipes.begin(); recipe != recipes.end(); ++recipe) {
    budget.spend(FirstCost::outline, entry.get());
    try {
      std::shared_ptr<const Outline> outline = add_outline(*entry, *recipe, arguments);
      std::rotate(recipes.begin(), recipe, recipe + 1);
      return outline;
    } catch (const Error&) {
      // It assumed other sizes or numbers. If those keep changing, the others will have too.
      if (entry->translations_left <= 0) break;
    }
  }
  if (entry->translations_left <= 0) return entry->refusal;
  --entry->translations_left;
  budget.spend(FirstCost::translation, entry.get());
  try {
    std::shared_ptr<const Recipe> recipe = translate(call, operands, arguments);
    std::shared_ptr<const Outline> outline = add_outline(*entry, recipe, arguments);
    recipes.insert(recipes.begin(), std::move(recipe));
    return outline;
  } catch (const Error& error) {
    entry->refusal = error.what();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    // A TypeError is about what the key has, so other sizes and numbers would fare no better.
    if (error.matches(PyExc_TypeError)) entry->translations_left = 0;
    entry->refusal = text_of(error.value());
  }
  entry->refused_layouts.push_back(layouts);
  return entry->refusal;
}

}  // namespace ridgeline::python::jit
