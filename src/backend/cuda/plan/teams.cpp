#include "backend/cuda/plan/teams.h"

#include "ir/combiner.h"
#include "ir/queries.h"

namespace ridgeline::cuda {
namespace {

using ir::Access;
constexpr int batch = ir::Reduced::row_batch;

/// More elements for each thread spread the cost of a team's meetings, but leave room for fewer
/// threads. These are the bounds for a round: in elements, and in bytes of one operand.
constexpr std::int64_t most_elements = 32;
constexpr std::int64_t most_operand_bytes = 128;
/// Half of the registers that a thread of the largest team has.
constexpr std::int64_t most_held_bytes = 256;
/// More loads under way hide more of memory's latency, but each register of theirs costs threads.
constexpr std::int64_t registers_in_flight = 32;
/// Each of a thread's elements gets a copy of the bodies. This bounds their total ir::code_size in
/// a round, and twice this in all rounds.
constexpr std::int64_t unrolled_size = 2048;
/// Teams within a warp share a thread block of this many threads.
constexpr int small_teams_block = 128;

/// The first stage that loads or writes the operand.
std::ptrdiff_t first_use(const RowStages& rows, std::size_t operand) {
  const auto uses = [&](const GridSpec::Stage& it) {
    return it.loads(operand) || it.writes(operand);
  };
  return std::ranges::find_if(rows.stages, uses) - rows.stages.begin();
}

/// The most bytes that one stage leaves to later ones, for each element of the row.
std::int64_t held_bytes(const RowStages& rows) {
  Dims after(rows.stages.size(), 0);
  for (std::size_t k = 0; k < rows.operands.size(); ++k) {
    if (!moves_along_row(rows.operands[k])) continue;
    const std::ptrdiff_t first = first_use(rows, k);
    auto last = std::ssize(rows.stages) - 1;
    while (last > first && !rows.stages[last].loads(k)) --last;
    for (auto s = first; s < last; ++s) after[s] += itemsize(rows.operands[k].dtype());
  }
  return std::ranges::max(after);
}

/// The most shared memory that a stage needs, for each batch of a thread's elements.
std::int64_t shared_bytes_per_batch(const RowStages& rows) {
  std::int64_t most = 1;
  for (const GridSpec::Stage& stage : rows.stages) {
    const ir::Instruction* const reduce = stage.reduce();
    if (reduce && !is_order_free(reduce->as<ir::inst::Reduce>()->reduction, reduce->dtype))
      most = std::max(most, itemsize(stage.batch_dtype()) * batch / stage.batch);
  }
  return most;
}

/// As many vectors as fill `registers_in_flight` with what any one stage loads.
int loads_at_once(const GridSpec& spec) {
  std::int64_t most = 1;
  for (const GridSpec::Stage& stage : spec.stages) {
    std::int64_t registers = 0;
    for (std::size_t k = 0; k < spec.operands.size(); ++k) {
      const GridSpec::Operand& it = spec.operands[k];
      if (stage.loads(k) && !it.in_registers && it.stride_kind != StrideKind::fixed)
        registers += core::ceil_div(spec.lanes * itemsize(it.dtype), 4);
    }
    most = std::max(most, registers);
  }
  return std::min(spec.unroll, power_of_two_up_to(registers_in_flight / most));
}

bool is_written_first(const RowStages& rows, const Access& access) {
  const std::size_t k = std::ranges::find(rows.operands, access) - rows.operands.begin();
  return !access.indexed() && !rows.stages.at(first_use(rows, k)).loads(k);
}

/// Moves the operands for which `is_last` holds to the end. Returns how many the others are.
std::size_t partition_operands(RowStages& rows, const std::function<bool(const Access&)>& is_last) {
  const ir::Accesses before = rows.operands;
  const auto last = std::ranges::stable_partition(rows.operands, std::not_fn(is_last));
  const auto position_of = [&](std::size_t k) -> std::size_t {
    return std::ranges::find(rows.operands, before[k]) - rows.operands.begin();
  };
  for (GridSpec::Stage& stage : rows.stages) stage.renumber(position_of);
  return rows.operands.size() - last.size();
}

}  // namespace

std::optional<int> TeamPlanner::choose_shares(const RowStages& rows, const IsPrivate& is_private,
                                              const backend::Hardware& hardware) {
  const std::int64_t length = rows.domain.sizes.back();
  const std::int64_t held = held_bytes(rows);
  std::int64_t size = 1;
  for (const GridSpec::Stage& stage : rows.stages)
    size += stage.once_a_row ? 0 : static_cast<std::int64_t>(ir::code_size(stage.body));
  std::int64_t elements = std::min(
      {most_elements, unrolled_size / size, most_held_bytes / std::max<std::int64_t>(held, 1)});
  for (const Access& access : rows.operands) {
    if (access.memory() && moves_along_row(access) && !is_private(*buffer_of(access)))
      elements = std::min(elements, most_operand_bytes / itemsize(access.dtype()));
  }
  elements_ = std::max(batch, power_of_two_up_to(elements));
  // A warp's worth is left for padding.
  const std::int64_t fitting =
      shared_bytes / (shared_bytes_per_batch(rows) * elements_ / batch) - warp_size;
  max_threads_ = static_cast<int>(
      std::min<std::int64_t>(hardware.team_threads, fitting / warp_size * warp_size));

  const std::int64_t rounds = core::ceil_div(length, std::int64_t{max_threads_} * elements_);
  const std::int64_t each = rounds * elements_;
  const bool stays = rounds == 1 || (held > 0 && each * held <= most_held_bytes &&
                                     each * size <= 2 * unrolled_size);
  return stays ? std::optional(static_cast<int>(rounds)) : std::nullopt;
}

TeamPlanner::TeamPlanner(RowStages rows, const IsPrivate& is_private,
                         const backend::Hardware& hardware) {
  std::optional<int> rounds = choose_shares(rows, is_private, hardware);
  if (!rounds) {
    rematerialise(rows, is_private);
    rounds = choose_shares(rows, is_private, hardware);
  }
  // What is read before it is written, as the result of `empty` may be, needs memory.
  const auto is_temporary = [&](const Access& access) {
    return access.memory() && is_private(*buffer_of(access)) &&
           (rounds || !moves_along_row(access)) && is_written_first(rows, access);
  };
  const std::size_t in_memory = partition_operands(rows, is_temporary);

  const ir::Accesses temporaries(rows.operands.begin() + static_cast<std::ptrdiff_t>(in_memory),
                                 rows.operands.end());
  rows.operands.resize(in_memory, rows.operands.front());
  start_ = start_plan(rows.domain, rows.operands, hardware);
  set_stride_kinds(start_);
  GridSpec& spec = start_.spec;
  for (const Access& access : temporaries) {
    spec.operands.push_back(
        {.dtype = access.dtype(),
         .stride_kind = moves_along_row(access) ? StrideKind::unit : StrideKind::fixed,
         .in_registers = true});
  }
  spec.kind = GridSpec::Kind::rows;
  spec.word_count = rows.word_count;
  spec.stages = std::move(rows.stages);
  spec.team.partials = *independent_run(rows.domain);
  spec.team.ragged = start_.sizes.back() % spec.team.partials != 0;
  spec.team.rounds = rounds;
}

int TeamPlanner::choose_lanes(int max_lanes) const {
  if (is_strided(start_)) return 1;
  const std::int64_t length = start_.sizes.back();
  return aligned_lanes(start_, start_.sizes.size() - 1,
                       std::min<std::int64_t>({max_lanes, elements_ / batch,
                                               start_.spec.team.partials, length & -length}));
}

GridPlan TeamPlanner::operator()(int max_lanes) const {
  GridPlan plan = start_;
  GridSpec& spec = plan.spec;
  GridSpec::Team& team = spec.team;
  spec.lanes = choose_lanes(max_lanes);
  const std::int64_t length = plan.sizes.back();
  const std::int64_t across = team.partials / spec.lanes;
  const std::int64_t depth = core::ceil_div(length, team.partials);
  const std::int64_t rounds = core::ceil_div(length, std::int64_t{max_threads_} * elements_);
  const std::int64_t wanted = across * core::ceil_div(depth, rounds * (elements_ / spec.lanes));
  if (!team.rounds) {
    team.threads = std::min(max_threads_, 512);
  } else {
    team.threads = static_cast<int>(wanted < warp_size ? std::bit_ceil<std::uint64_t>(wanted)
                                                       : core::round_up(wanted, warp_size));
  }
  spec.unroll = static_cast<int>(
      core::round_up(core::ceil_div(depth, rounds * (team.threads / across)), batch));
  spec.unroll = std::min(spec.unroll, elements_ / spec.lanes);
  spec.threads =
      team.threads > warp_size ? team.threads : std::min(small_teams_block, max_threads_);
  team.loads_at_once = loads_at_once(spec);
  const std::size_t inner = plan.sizes.size() - 1;
  finish_plan(plan, outer_axes(plan, inner), length, inner);
  return plan;
}

}  // namespace ridgeline::cuda
