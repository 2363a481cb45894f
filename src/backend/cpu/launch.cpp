#include "backend/cpu/launch.h"

#include <alloca.h>

#include "backend/cpu/call_list.h"
#include "backend/cpu/launch_writer.h"
#include "backend/cpu/plan/tiles.h"
#include "core/interrupts.h"
#include "ir/queries.h"

namespace ridgeline::cpu {
namespace {

/// A larger scratch is allocated, which takes longer but cannot overflow a thread's stack.
constexpr std::int64_t most_stack_bytes = 96 << 10;

double instructions_in(const LoopPlan& plan) {
  double each = 0;
  for (const Nest& nest : plan.nests)
    each += static_cast<double>(ir::cost(nest.code.body) + nest.places.size());
  return each * static_cast<double>(element_count(plan.axes));
}

double instructions_in(const Band& band) {
  double each = 0;
  for (const Band::Member& member : band.members) each += instructions_in(member.whole);
  return each * static_cast<double>(band.tile_count());
}

}  // namespace

CompiledLaunch::CompiledLaunch(const std::variant<LoopPlan, Band>& plan,
                               core::ArenaAllocator allocator)
    : words_(allocator),
      code_(allocator),
      functions_(allocator),
      instructions_(std::visit([](const auto& it) { return instructions_in(it); }, plan)) {
  boost::container::small_vector<std::shared_ptr<const Code>, 8> code;
  const FunctionIndex compile = [&code](const CodeSpec& spec) {
    code.push_back(code_for(spec));
    return std::ssize(code) - 1;
  };
  auto out = core::RecordWriter::for_root<record::Launch>();
  const record::Launch launch =
      std::visit([&](const auto& it) { return LaunchWriter(out, compile).write(it); }, plan);
  const std::vector<std::int64_t> words = std::move(out).finish(launch);
  words_.assign(words.begin(), words.end());
  code_.assign(code.begin(), code.end());
  functions_.reserve(code.size());
  for (const auto& it : code) functions_.push_back(it->function);
  single_call_ = as_one_call(allocator);
}

std::optional<backend::DirectCall> CompiledLaunch::as_one_call(
    core::ArenaAllocator allocator) const {
  const core::Record record = launches().record;
  if (root().loops.empty() || root().tile_count > 1 || root().scratch_bytes > 0 ||
      root().streams != 0)
    return std::nullopt;
  const record::Loops& loops = record[root().loops].front();
  if (loops.nests.size() > 1) return std::nullopt;
  const record::Walk& walk = record[loops.nests].front().walk;
  Dims trips;
  for (const auto [axis, scale] : record[walk.loops])
    trips.push_back(axis == record::Walk::Loop::no_axis ? 1
                                                        : scale * record[loops.axes][axis].size);
  const backend::DirectCall each{functions_.front(), record[walk.inner_strides].data(),
                                 trips.end()[-2], trips.back()};
  if (loops.rows > 0) return each;
  trips.resize(trips.size() - 2);
  return CallList::make(each, trips, record[walk.outer_strides], allocator);
}

void CompiledLaunch::run(const backend::LaunchArguments& arguments) {
  const Operands operands{arguments.addresses, arguments.words};
  if (single_call_) {
    const auto& [function, strides, rows, columns] = *single_call_;
    return function(operands.addresses, strides, operands.words, rows, columns);
  }
  const record::Launch& launch = choose(launches().record, root(), operands);
  const auto run_some = [this, &launch, operands](std::int64_t begin, std::int64_t end) {
    constexpr std::uintptr_t line = cache_line_bytes;
    const std::size_t bytes = launch.scratch_bytes + line;
    const auto large = launch.scratch_bytes > most_stack_bytes
                           ? std::make_unique_for_overwrite<char[]>(bytes)
                           : nullptr;
    const auto room = reinterpret_cast<std::uintptr_t>(large ? large.get() : alloca(bytes));
    run_tiles(launches(), launch, operands, (room + line - 1) & -line, begin, end);
  };
  if (launch.tile_count == 1) return run_some(0, 1);
  core::interruptible_for(launch.tile_count, launch.tiles_per_task,
                          instructions_ / static_cast<double>(launch.tile_count), run_some);
}

}  // namespace ridgeline::cpu
