#include "backend/cpu/plan/bands.h"

#include <bit>
#include <map>
#include <set>

#include "backend/cpu/plan/band_prefetch.h"
#include "backend/cpu/plan/tiles.h"
#include "ir/queries.h"
#include "passes/row_fusion.h"
#include "passes/share_scatter.h"

namespace ridgeline::cpu {
namespace {

using ir::Access;
using ir::Statement;
using passes::CommonRows;

/// The most work in one tile, in tasks. A tile cannot be interrupted, and this many take some tens
/// of milliseconds. Only rows that broadcast reach the limit, and they gain nothing from a band.
constexpr std::int64_t max_tasks_per_tile = 4096;

/// A row must stay in the cache, and threads must have enough rows to share.
std::string_view objection_to_band(const CommonRows& rows, const Hardware& hardware) {
  constexpr std::int64_t rows_per_thread = 4;
  if (core::numel(rows.sizes) == 1) return "they have no independent rows in common";
  const std::int64_t bytes = rows.bytes_per_row();
  const bool suits = bytes <= work_per_task(hardware) ||
                     (bytes <= 2 * hardware.l2_bytes &&
                      core::numel(rows.sizes) >= rows_per_thread * hardware.processors);
  return suits ? "" : "their rows do not suit the cache";
}

/// Whether `later` leaves alone what `earlier` writes. It may write beside it, as the next piece of
/// a join does.
bool leaves_result(const Statement& later, const Statement& earlier) {
  return std::ranges::all_of(earlier.writes(), [&](const Access& written) {
    const auto shares = [&](const Access& it) { return buffer_of(it) == buffer_of(written); };
    const auto overlaps = [&](const Access& it) {
      return may_overlap(later.domain.sizes, it, earlier.domain.sizes, written);
    };
    return std::ranges::none_of(later.reads(), shares) &&
           std::ranges::none_of(later.writes(), overlaps);
  });
}

class BandPlanner {
 public:
  BandPlanner(const ir::Program& program, const Hardware& hardware)
      : hardware_(hardware), uses_(program) {}

  /// The band, or why the statements get none.
  std::variant<Band, std::string_view> plan(std::span<const Statement> statements) const {
    CommonRows rows = passes::finest_rows(statements);
    const std::int64_t row_bytes = std::max<std::int64_t>(1, rows.bytes_per_row());
    const std::int64_t footprint = row_bytes * core::numel(rows.sizes);
    if (footprint <= 2 * hardware_.l1_bytes) return "all their rows fit in the cache together";

    // A tile fills the first-level cache, and takes whole inner axes for as long as they fit.
    // Ragged rows are drained, and their staging needs room there too.
    const std::int64_t last_row_bytes =
        core::numel(rows.parts.back().row_sizes) * statements.back().operands[0].unit();
    const bool drains = is_pointwise(statements.back()) && is_ragged(last_row_bytes) &&
                        outgrows_cache(footprint, footprint / 2, hardware_);
    std::int64_t tile =
        std::max<std::int64_t>(1, hardware_.l1_bytes / (drains ? 2 : 1) / row_bytes);
    if (std::ranges::any_of(statements, ir::is_scan)) {
      // A scan's lanes each take a row, which is worth a larger cache. Each processor still gets a
      // tile, and a band needs two.
      const std::int64_t lanes = hardware_.vector_bytes / itemsize(DType::float64);
      tile = std::max(tile, std::min({lanes, hardware_.l2_bytes / row_bytes,
                                      rows.sizes.back() / std::max(2, hardware_.processors)}));
    }
    Dims sizes = rows.sizes;
    for (; sizes.back() <= tile; sizes.pop_back()) tile /= sizes.back();
    if (sizes != rows.sizes) rows = passes::cut_into_rows(statements, core::numel(sizes)).value();
    tile = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(tile)));

    Band band{.outer_sizes = {sizes.begin(), sizes.end() - 1},
              .rows = {sizes.back(), tile, core::ceil_div(sizes.back(), tile)}};
    if (tasks_in(statements) / band.tile_count() > max_tasks_per_tile)
      return "a row would take too long to be interrupted";
    const Scratch scratch = place_scratch(statements, rows, band);
    std::vector<Statement> members(statements.begin(), statements.end());
    if (footprint > hardware_.l2_bytes * hardware_.processors)
      prefetch_next_tile(members, rows, tile);
    // A band usually writes about as much as it reads.
    const std::int64_t in_memory = footprint - band.scratch_bytes * band.tile_count();
    for (std::size_t g = 0; g < members.size(); ++g) {
      const auto leaves_it = [&](const Statement& later) {
        return leaves_result(later, members[g]);
      };
      const bool streams = outgrows_cache(in_memory, in_memory / 2, hardware_) &&
                           std::ranges::all_of(std::span(members).subspan(g + 1), leaves_it);
      add_member(band, members[g], rows.parts[g], scratch, streams);
    }
    // The count of tasks overrates a band that one core holds, since its later statements read
    // from the first-level cache.
    constexpr std::int64_t fewest_tasks_to_share = 3;
    const std::int64_t tasks = tasks_in(members);
    const bool is_shared = footprint > hardware_.l2_bytes || tasks >= fewest_tasks_to_share;
    band.tiles_per_task = core::ceil_div(band.tile_count(), is_shared ? tasks : 1);
    return band;
  }

 private:
  /// For each buffer that only the band uses, where in the scratch its offset 0 would be.
  using Scratch = std::map<std::int32_t, std::int64_t>;

  /// How many tasks the statements' work would fill, and at least one.
  std::int64_t tasks_in(std::span<const Statement> members) const {
    double work = 0;  // That of the largest tensors would overflow an integer.
    for (const Statement& it : members) {
      work += static_cast<double>(work_per_element(it, hardware_)) *
              static_cast<double>(core::numel(it.domain.sizes));
    }
    const double tasks = work / static_cast<double>(work_per_task(hardware_));
    return static_cast<std::int64_t>(std::clamp(tasks, 1.0, 0x1p62));
  }

  Scratch place_scratch(std::span<const Statement> statements, const CommonRows& rows,
                        Band& band) const {
    Scratch places;
    for (const CommonRows::Part& part : rows.parts) {
      for (const Access& operand : part.operands) {
        const std::optional<std::int32_t> buffer = buffer_of(operand);
        if (!buffer || places.contains(*buffer) || !uses_.is_private(*buffer, statements)) continue;
        const core::Extent row = rows.row_extent(*buffer);
        const std::int64_t stride = operand.strides[rows.sizes.size() - 1] * operand.unit();
        places[*buffer] = band.scratch_bytes - row.begin;
        band.scratch_bytes +=
            core::round_up((band.rows.tile - 1) * stride + row.end - row.begin, cache_line_bytes);
      }
    }
    return places;
  }

  /// Narrows the statement to one tile, and plans that.
  void add_member(Band& band, Statement statement, const CommonRows::Part& part,
                  const Scratch& scratch, bool streams) const {
    const auto outer_rank = std::ssize(band.outer_sizes);
    Band::Member& member = band.members.emplace_back();
    member.word_count = statement.words.size();
    statement.operands = part.operands;
    for (Access& operand : statement.operands) {
      Band::Operand& placed = member.operands.emplace_back();
      for (std::ptrdiff_t d = 0; d <= outer_rank; ++d)
        placed.strides.push_back(operand.strides[d] * operand.unit());
      const std::optional<std::int32_t> buffer = buffer_of(operand);
      if (buffer && scratch.contains(*buffer)) placed.scratch_offset = scratch.at(*buffer);
      operand.strides.erase(operand.strides.begin(), operand.strides.begin() + outer_rank);
    }
    Dims& sizes = statement.domain.sizes = part.row_sizes;
    sizes.insert(sizes.begin(), band.rows.tile);
    member.whole = plan_loops(statement, hardware_, streams);
    sizes.front() = band.rows.extent(band.rows.count - 1);
    if (sizes.front() < band.rows.tile) member.last = plan_loops(statement, hardware_, streams);
  }

  const Hardware& hardware_;
  passes::BufferUses uses_;
};

/// The buffers that one thread has written by itself, and that are therefore in its core's cache.
/// Another core would take longer to fetch one from there than to do a little work on it.
class OneCoresBuffers {
 public:
  explicit OneCoresBuffers(const Hardware& hardware) : hardware_(hardware) {}

  /// Keeps the plan on one thread if it is cheap work on such a buffer, and notes what it writes.
  void visit(const Statement& statement, LoopPlan& plan) {
    constexpr int cheap = 8;
    const auto is_held = [&](const Access& it) {
      return buffer_of(it) && held_.contains(*buffer_of(it));
    };
    const auto moves = [&](std::size_t k) {
      return std::ranges::count(plan.operands[k].strides, 0) == 0;
    };
    if (plan.tile_count > plan.tiles_per_task && std::ranges::any_of(statement.reads(), is_held) &&
        distinct_bytes(plan.axes, plan.all_operands()) <= hardware_.l2_bytes &&
        ir::cost(varying_part(statement.body, moves)) <= cheap)
      plan.tiles_per_task = plan.tile_count;
    for (const Access& write : std::span(plan.operands.data(), statement.write_count)) {
      if (plan.tile_count <= plan.tiles_per_task &&
          distinct_bytes(plan.axes, write) >= hardware_.l1_bytes)
        held_.insert(*buffer_of(write));
    }
  }

 private:
  const Hardware& hardware_;
  std::set<std::int32_t> held_;
};

}  // namespace

std::vector<Work> plan_program(ir::Program& program, passes::Fusion fusion,
                               const Hardware& hardware) {
  const BandPlanner planner(program, hardware);
  const auto objection_to = [&](auto /*statements*/, const CommonRows& rows) {
    return objection_to_band(rows, hardware);
  };
  std::vector<Work> work;
  OneCoresBuffers one_cores(hardware);
  for (const auto& [statements, why_it_ends] : fuse_rows(program, fusion, objection_to)) {
    auto outcome = statements.size() > 1 ? planner.plan(statements) : why_it_ends;
    if (Band* const band = std::get_if<Band>(&outcome)) {
      work.push_back({statements, std::move(*band), why_it_ends});
      continue;
    }
    for (const Statement& it : statements) {
      if (is_scatter(it)) {
        passes::share_scatter(program.statements[&it - program.statements.data()],
                              scatter_parts(it, hardware), program.numbers);
      }
      LoopPlan plan = plan_loops(it, hardware);
      one_cores.visit(it, plan);
      work.push_back({{&it, 1}, std::move(plan), std::get<std::string_view>(outcome)});
    }
    work.back().why_it_ends = why_it_ends;
  }
  return work;
}

}  // namespace ridgeline::cpu
