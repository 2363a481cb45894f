#include "jit/kernels.h"

#include <sys/mman.h>

#include <map>
#include <ranges>

#include "calls/gil.h"
#include "frontend/builder.h"
#include "ir/queries.h"
#include "runtime/dispatch.h"

namespace ridgeline::python::jit {
namespace {

/// All kernels are forgotten at this many. Their code stays in the engine's own cache.
constexpr std::size_t max_kernels = 1024;

bool has_same_layout(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && std::ranges::equal(a.sizes(), b.sizes()) &&
         std::ranges::equal(a.strides(), b.strides());
}

/// What our own allocator kept in its cache would be lost to NumPy, and add to the peak of memory.
Tensor allocate_like_numpy(const core::Blueprint& blueprint) {
  constexpr std::size_t page = 4096;
  constexpr std::int64_t fewest_for_huge_pages = 4 << 20;
  const std::int64_t bytes = blueprint.bytes();
  if (bytes < std::int64_t{page}) return blueprint.allocate();
  // With no padding for alignment, the block fits where an array of its size was, and the reverse.
  char* const block = static_cast<char*>(std::malloc(bytes));
  if (block == nullptr) fail<MemoryError>("cannot allocate {} bytes", bytes);
  if (bytes >= fewest_for_huge_pages)
    madvise(block + -reinterpret_cast<std::uintptr_t>(block) % page, bytes - page, MADV_HUGEPAGE);
  return blueprint.wrap(block, [block] { std::free(block); });
}

/// A stencil reads the same memory through several views, which counts once.
std::int64_t traffic_of(const ir::Statement& statement) {
  const Ints sizes = statement.domain.sizes;
  const auto reached_by = [&](const ir::Access& access) {
    std::int64_t bytes = access.unit();
    for (std::size_t d = 0; d < sizes.size(); ++d)
      bytes *= access.strides[d] != 0 || access.indexed() ? sizes[d] : 1;
    return bytes;
  };
  std::int64_t total = 0;
  for (const ir::Access& access : statement.writes()) total += reached_by(access);
  std::map<std::int32_t, std::pair<std::int64_t, core::Extent>> reads;
  for (const ir::Access& access : statement.reads()) {
    if (access.memory() == nullptr) continue;
    const core::Extent extent = ir::byte_extent(sizes, access);
    auto& [bytes, hull] = reads.try_emplace(access.memory()->buffer, 0, extent).first->second;
    bytes += reached_by(access);
    hull = {std::min(hull.begin, extent.begin), std::max(hull.end, extent.end)};
  }
  for (const auto& [bytes, hull] : reads | std::views::values)
    total += std::min(bytes, hull.end - hull.begin);
  return total;
}

}  // namespace

KernelCall::KernelCall(std::span<Operation* const> operations, std::span<const Store> stores)
    : operations_(operations), stores_(stores) {
  Key key{std::ssize(operations)};
  for (const Operation* const operation : operations) {
    key.push_back(static_cast<std::int64_t>(KernelImpl::of(operation->outline->recipe->kernel).id));
    for (const Input& input : operation->inputs) {
      const Source source = sources_.emplace_back(source_of(input));
      key.push_back(std::int64_t{source.position} << 32 | source.result << 2 | source.kind);
    }
    for (std::size_t i = 0; i < operation->results.size(); ++i)
      results_.emplace_back(operation->results[i].get(), &operation->outline->outputs[i]);
  }
  donors_.reserve(stores.size());
  for (const Store& store : stores) {
    key.push_back(number_of(store.memory));
    if (store.donor == nullptr) continue;
    donor_positions_.push_back(position_of(donors_.emplace_back(numpy::borrow(store.donor->root))));
    key.insert(key.end(), {-1, donor_positions_.back(),
                           std::ranges::find(operations, store.last_use) - operations.begin()});
  }

  // The GIL guards it.
  static auto& cache = *new std::unordered_map<Key, Cached, KeyHash>;
  if (const auto found = cache.find(key); found != cache.end()) {
    cached_ = found->second;
    return;
  }
  if (cache.size() == max_kernels) cache.clear();
  cached_ = {std::make_shared<const KernelImpl>(build_graph()), std::make_shared<bool>()};
  cache.emplace(std::move(key), cached_);
}

std::int32_t KernelCall::number_of(const Memory* memory) const {
  // An operation mostly reads the results just before it.
  const auto found = std::find_if(results_.rbegin(), results_.rend(),
                                  [&](const auto& it) { return it.first == memory; });
  return static_cast<std::int32_t>(results_.rend() - found - 1);
}

/// The same view of the same memory is one argument, which the kernel then loads once.
std::int32_t KernelCall::position_of(const Argument& argument) {
  const auto is_same = [&](const Argument& other) {
    return argument.kind() == Argument::Kind::tensor && other.kind() == Argument::Kind::tensor &&
           other.tensor().data() == argument.tensor().data() &&
           has_same_layout(other.tensor(), argument.tensor()) &&
           detail::TensorImpl::of(other.tensor())->signature.read_only ==
               detail::TensorImpl::of(argument.tensor())->signature.read_only;
  };
  const auto position = std::ranges::find_if(arguments_, is_same) - arguments_.begin();
  if (position == std::ssize(arguments_)) arguments_.push_back(argument);
  return static_cast<std::int32_t>(position);
}

KernelCall::Source KernelCall::source_of(const Input& input) {
  if (!input.is_pending()) return {Source::argument, 0, position_of(input.argument())};
  const std::int32_t result = number_of(input.memory.get());
  if (input.offset == 0 && has_same_layout(input.tensor, *results_[result].second))
    return {Source::whole_result, result};
  const std::int32_t position = position_of(input.tensor.sizes());
  arguments_.insert(arguments_.end(), {input.tensor.strides(), input.offset});
  return {Source::view_of_result, result, position};
}

ir::Graph KernelCall::build_graph() const {
  frontend::GraphBuilder builder;
  frontend::ValueIds arguments;
  for (const Argument& it : arguments_) {
    arguments.push_back(builder.add_input(
        {.name = fmt::format("%{}", arguments.size()), .type = {ir::kind_of(it)}}));
  }
  frontend::ValueIds results;
  const auto value_of = [&](const Source& source) {
    if (source.kind == Source::argument) return arguments[source.position];
    if (source.kind == Source::whole_result) return results[source.result];
    const ir::ValueId* const layout = &arguments[source.position];
    return builder.add_call(ops::only_overload("numpy::strided"),
                            {results[source.result], layout[0], layout[1], layout[2]})[0];
  };
  const ir::Overload copy = ops::overloads_named("copy_").front();
  auto source = sources_.begin();
  for (const Operation* const operation : operations_) {
    frontend::ValueIds inputs;
    while (inputs.size() < operation->inputs.size()) inputs.push_back(value_of(*source++));
    const frontend::ValueIds made =
        builder.add_graph(KernelImpl::of(operation->outline->recipe->kernel).graph, inputs);
    results.insert(results.end(), made.begin(), made.end());
    auto donor = donor_positions_.begin();
    for (const Store& store : stores_) {
      const std::int32_t position = store.donor != nullptr ? *donor++ : 0;
      if (store.last_use != operation) continue;
      ir::ValueId& result = results[number_of(store.memory)];
      result = builder.add_call(
          copy, {arguments[position], result, builder.add_constant(ir::Number{false})})[0];
    }
  }
  frontend::ValueIds outputs;
  for (const Store& store : stores_) {
    if (store.donor == nullptr) outputs.push_back(results[number_of(store.memory)]);
  }
  return builder.finish(std::move(outputs));
}

std::int64_t KernelCall::traffic() const {
  const runtime::Schedule schedule =
      runtime::make_schedule(*cached_.kernel, {arguments_.data(), arguments_.size()});
  std::int64_t bytes = 0;
  for (const ir::Statement& statement : schedule.program.statements) bytes += traffic_of(statement);
  return bytes;
}

runtime::Executable& KernelCall::plan() {
  const std::span<const Argument> arguments = span_of(arguments_);
  if (runtime::Executable* const found = runtime::find_executable(*cached_.kernel, arguments))
    return *found;
  has_planned_ = true;
  {
    const WithoutGil compiling(nullptr);
    runtime::prepare(*cached_.kernel, arguments);
  }
  runtime::Executable* const made = runtime::find_executable(*cached_.kernel, arguments);
  ensure(made != nullptr, "a new plan to serve its own call");
  return *made;
}

void KernelCall::run() {
  Few<Tensor> outputs;
  for (const Store& store : stores_) {
    if (store.donor == nullptr) outputs.push_back(numpy::borrow(store.memory->root));
  }
  {
    runtime::Executable& executable = plan();
    std::optional<WithoutGil> running;
    if (executable.effects().is_long) running.emplace(nullptr);
    executable.run(cached_.kernel->graph, span_of(arguments_), nullptr, outputs.data(), {},
                   allocate_like_numpy);
  }
  for (const Store& store : stores_) {
    if (store.donor != nullptr) store.memory->take_memory_of(store.donor->root);
    store.memory->state = Memory::State::computed;
  }
}

}  // namespace ridgeline::python::jit
