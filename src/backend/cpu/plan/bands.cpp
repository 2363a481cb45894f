#include "backend/cpu/plan/bands.h"

#include <algorithm>
#include <bit>
#include <map>
#include <span>

#include "passes/common_rows.h"

namespace ridgeline::cpu {
namespace {

using ir::Access;

constexpr std::size_t max_members = 24;
/// A block cannot be interrupted, and this many tasks take some tens of milliseconds. Only rows
/// that broadcast have so much work in so few bytes, and they do not wait for memory anyway.
constexpr std::int64_t max_tasks_per_block = 4096;

bool reads_from(const Group& reader, const Group& writer) {
  return std::ranges::any_of(
      std::span(writer.operands).first(writer.write_count), [&](const Access& write) {
        return std::ranges::count(reader.operands, write.buffer, &Access::buffer) > 0;
      });
}

bool depend(const Group& a, const Group& b) { return reads_from(a, b) || reads_from(b, a); }

/// The first group of a block would wait for memory, and memory would then wait for the others. So
/// these fetch the first group's inputs for the next block while they compute.
void add_prefetches(std::span<Group> members, passes::CommonRows& rows, std::int64_t block) {
  const std::size_t rank = rows.sizes.size();
  const passes::CommonRows::Part& first = rows.parts.front();
  const std::int64_t row_length = core::numel(first.row_sizes);
  std::vector<std::size_t> hosts;
  for (std::size_t g = 1; g < members.size(); ++g) {
    if (core::numel(rows.parts[g].row_sizes) == row_length) hosts.push_back(g);
  }
  std::ranges::stable_sort(hosts, std::greater<>(),
                           [&](std::size_t g) { return ir::cost(members[g].body); });
  std::size_t turn = 0;
  for (const Access& input : std::span(first.operands).subspan(members.front().write_count)) {
    const Ints within_row = std::span(input.strides.data() + rank, first.row_sizes.size());
    if (hosts.empty() || input.counter || input.strides[rank - 1] != row_length ||
        !core::is_dense(first.row_sizes, within_row)) {
      continue;
    }
    const std::size_t g = hosts[turn++ % hosts.size()];
    Access ahead = input;
    ahead.offset += block * row_length * input.unit();
    ahead.strides.resize(rank);
    for (const std::int64_t stride : core::dense_strides(rows.parts[g].row_sizes))
      ahead.strides.push_back(stride);
    Group& host = members[g];
    host.body.insert(host.body.end() - static_cast<std::ptrdiff_t>(host.write_count),
                     {ir::Primitive::prefetch, input.dtype, {}, host.operands.size()});
    host.operands.push_back(
        {input.buffer, input.dtype, false, ahead.offset, core::dense_strides(host.sizes)});
    rows.parts[g].operands.push_back(ahead);
  }
}

class BandPlanner {
 public:
  BandPlanner(const ir::Trace& trace, std::vector<Group>& groups, passes::Fusion fusion,
              const Hardware& hardware)
      : groups_(groups), fusion_(fusion), hardware_(hardware), users_(trace.buffers.size()) {
    for (const Group& group : groups) {
      for (const Access& operand : group.operands) ++users_[operand.buffer];
    }
    // The caller is one more user.
    for (const ir::TensorValue& output : trace.outputs) ++users_[output.buffer];
    for (std::size_t i = 0; i < users_.size(); ++i) {
      if (trace.buffers[i].kind != ir::Buffer::Kind::result) ++users_[i];
    }
  }

  Passes plan() && {
    while (passes_.loops.size() < groups_.size()) {
      const std::span<Group> members = gather();
      if (members.size() > 1 && add_band(members)) continue;
      for (const Group& group : members) passes_.loops.push_back(plan_loops(group, hardware_));
    }
    return std::move(passes_);
  }

 private:
  /// Whether a row stays in the cache, and threads have enough rows to share.
  bool is_useful(const std::optional<passes::CommonRows>& rows) const {
    if (!rows) return false;
    const std::int64_t bytes = rows->bytes_per_row();
    return bytes <= work_per_task(hardware_) ||
           (bytes <= 2 * hardware_.l2_bytes &&
            core::numel(rows->sizes) >= std::int64_t{4} * hardware_.processors);
  }

  /// How many tasks the groups' work would fill, and at least one.
  std::int64_t tasks_in(std::span<const Group> members) const {
    std::int64_t work = 0;
    for (const Group& member : members) {
      work += work_per_element(member, hardware_) * core::numel(member.sizes);
    }
    return std::max<std::int64_t>(1, work / work_per_task(hardware_));
  }

  /// The next groups that share their rows. Others that are in the way get planned first.
  std::span<Group> gather() {
    std::size_t count = 1;
    const auto next = [&](std::size_t length) {
      return std::span(groups_).subspan(passes_.loops.size(), length);
    };
    while (count < max_members && passes_.loops.size() + count < groups_.size()) {
      const std::span<Group> tried = next(count + 1);
      if (fusion_ == passes::Fusion::within_operators && tried.back().nodes != tried.front().nodes)
        break;
      const auto depends = [&](const Group& member) { return depend(member, tried.back()); };
      if (is_useful(passes::finest_rows(tried))) {
        ++count;
      } else if (core::numel(tried.back().sizes) < core::numel(tried.front().sizes) &&
                 std::ranges::none_of(tried.first(count), depends)) {
        std::ranges::rotate(tried, tried.end() - 1);
        passes_.loops.push_back(plan_loops(tried.front(), hardware_));
      } else {
        break;
      }
    }
    return next(count);
  }

  /// False if the groups need no band: all rows fit in one block or two, or a block would be long.
  bool add_band(std::span<Group> members) {
    passes::CommonRows rows = passes::finest_rows(members).value();
    const std::int64_t row_bytes = std::max<std::int64_t>(1, rows.bytes_per_row());
    const std::int64_t footprint = row_bytes * core::numel(rows.sizes);
    const std::int64_t block_bytes = hardware_.l1_bytes;
    if (footprint <= 2 * block_bytes) return false;

    // A block takes whole inner axes for as long as they fit.
    std::int64_t block = std::max<std::int64_t>(1, block_bytes / row_bytes);
    core::Dims sizes = rows.sizes;
    for (; sizes.back() <= block; sizes.pop_back()) block /= sizes.back();
    if (sizes != rows.sizes) rows = passes::cut_into_rows(members, core::numel(sizes)).value();
    block = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(block)));

    Band band{.first_group = passes_.loops.size(),
              .outer_sizes = {sizes.begin(), sizes.end() - 1},
              .rows = {sizes.back(), block, core::ceil_div(sizes.back(), block)}};
    if (tasks_in(members) / band.block_count() > max_tasks_per_block) return false;
    const std::map<std::int32_t, std::int64_t> scratch = place_scratch(rows, band);
    if (footprint > hardware_.l2_bytes * hardware_.processors) add_prefetches(members, rows, block);
    // A band mostly writes about as much as it reads.
    const std::int64_t in_memory = footprint - band.scratch_bytes * band.block_count();
    for (std::size_t g = 0; g < members.size(); ++g) {
      const auto rereads = [&](const Group& later) { return reads_from(later, members[g]); };
      const bool streams = outgrows_cache(in_memory, in_memory / 2, hardware_) &&
                           std::ranges::none_of(members.subspan(g + 1), rereads);
      add_member(band, members[g], rows.parts[g], scratch, streams);
    }
    band.blocks_per_task = core::ceil_div(band.block_count(), tasks_in(members));
    passes_.bands.push_back(std::move(band));
    return true;
  }

  /// For each buffer that only the band uses, where in the scratch its offset 0 would be.
  std::map<std::int32_t, std::int64_t> place_scratch(const passes::CommonRows& rows,
                                                     Band& band) const {
    std::map<std::int32_t, int> uses;
    std::map<std::int32_t, std::int64_t> places;
    for (const passes::CommonRows::Part& part : rows.parts) {
      for (const Access& operand : part.operands) {
        if (++uses[operand.buffer] != users_[operand.buffer]) continue;
        const core::Extent row = rows.row_extent(operand.buffer);
        const std::int64_t stride = operand.strides[rows.sizes.size() - 1] * operand.unit();
        places[operand.buffer] = band.scratch_bytes - row.begin;
        band.scratch_bytes +=
            core::round_up((band.rows.block - 1) * stride + row.end - row.begin, cache_line_bytes);
      }
    }
    return places;
  }

  void add_member(Band& band, Group group, const passes::CommonRows::Part& part,
                  const std::map<std::int32_t, std::int64_t>& scratch, bool streams) {
    const auto outer_rank = std::ssize(band.outer_sizes);
    Band::Member& member = band.members.emplace_back();
    group.operands = part.operands;
    for (Access& operand : group.operands) {
      Band::Operand& placed = member.operands.emplace_back();
      for (std::ptrdiff_t d = 0; d <= outer_rank; ++d) {
        placed.strides.push_back(operand.strides[d] * operand.unit());
      }
      if (const auto found = scratch.find(operand.buffer); found != scratch.end()) {
        placed.scratch_offset = found->second;
      }
      operand.strides.erase(operand.strides.begin(), operand.strides.begin() + outer_rank);
    }
    group.sizes = part.row_sizes;
    group.sizes.insert(group.sizes.begin(), band.rows.block);
    passes_.loops.push_back(plan_loops(group, hardware_, streams));
    group.sizes.front() = band.rows.extent(band.rows.count - 1);
    if (group.sizes.front() < band.rows.block)
      member.short_block = plan_loops(group, hardware_, streams);
  }

  std::vector<Group>& groups_;
  passes::Fusion fusion_;
  const Hardware& hardware_;
  std::vector<int> users_;  ///< of each buffer: the operands of all groups that reach it
  Passes passes_;
};

}  // namespace

Passes plan_passes(const ir::Trace& trace, std::vector<Group>& groups, passes::Fusion fusion,
                   const Hardware& hardware) {
  return BandPlanner(trace, groups, fusion, hardware).plan();
}

}  // namespace ridgeline::cpu
