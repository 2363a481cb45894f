#include "backend/cpu/plan/band_prefetch.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "ir/queries.h"

namespace ridgeline::cpu {
namespace {

using ir::Access;
using ir::Statement;
using passes::CommonRows;

/// Has `host` prefetch the next tile of a dense input whose rows are as long as its own. It goes
/// through that as through its own operand `like`, which is dense too.
void add_prefetch(Statement& host, CommonRows::Part& part, std::size_t like, Access input,
                  std::size_t rank, std::int64_t tile) {
  input.offset += tile * core::numel(part.row_sizes) * input.unit();
  const Dims& strides = part.operands[like].strides;
  input.strides.resize(rank);
  input.strides.insert(input.strides.end(), strides.begin() + static_cast<std::ptrdiff_t>(rank),
                       strides.end());
  host.body.insert(host.body.begin() + std::ssize(host.values()),
                   {ir::inst::Prefetch{part.operands.size()}, input.dtype()});
  host.operands.push_back({input.source, input.offset, host.operands[like].strides});
  part.operands.push_back(input);
}

/// Whether the operand has a row's elements without gaps, in some order.
bool fills_row(const CommonRows::Part& part, const Access& it) {
  const std::size_t length = part.row_sizes.size();
  return it.memory() && !it.indexed() &&
         core::is_dense(part.row_sizes,
                        std::span(it.strides.data() + it.strides.size() - length, length));
}

bool is_transpose(const Statement& it) {
  const auto dense_axis = [&](std::size_t k) {
    return std::ranges::find(it.operands[k].strides, 1) - it.operands[k].strides.begin();
  };
  return is_copy(it) && dense_axis(0) != dense_axis(1);
}

}  // namespace

void prefetch_next_tile(std::span<Statement> members, CommonRows& rows, std::int64_t tile) {
  const std::size_t rank = rows.sizes.size();
  const CommonRows original = rows;
  const auto length_of = [&](std::size_t g) { return core::numel(rows.parts[g].row_sizes); };
  std::vector<std::size_t> by_cost(members.size());
  std::iota(by_cost.begin(), by_cost.end(), 0);
  std::ranges::stable_sort(by_cost, std::greater<>(), [&](std::size_t g) {
    const auto moves = [&](std::size_t k) { return members[g].operands[k].strides.back() != 0; };
    return ir::cost(varying_part(members[g].body, moves));
  });
  const auto dense_operand_of = [&](std::size_t g) {
    const CommonRows::Part& part = original.parts[g];
    const auto found =
        std::ranges::find_if(part.operands, std::bind_front(fills_row, std::cref(part)));
    return static_cast<std::size_t>(found - part.operands.begin());
  };
  std::set<std::int32_t> cached;
  std::size_t turn = 0;
  for (std::size_t g = 0; g < members.size(); ++g) {
    const CommonRows::Part& reader = original.parts[g];
    std::vector<std::size_t> hosts;
    std::ranges::copy_if(by_cost, std::back_inserter(hosts), [&](std::size_t it) {
      return it != g && length_of(it) == length_of(g) &&
             dense_operand_of(it) < original.parts[it].operands.size();
    });
    // Its own walk down columns would prefetch in a worse order than the hardware does, and a
    // transpose that prefetched would have to be staged.
    const bool can_host = independent_run(members[g].domain) != 1 && !is_transpose(members[g]);
    // One host would be slowed by the prefetches for several inputs.
    if (hosts.size() <= 1 && can_host) hosts.push_back(g);
    for (const Access& input : reader.operands | std::views::drop(members[g].write_count)) {
      if (hosts.empty() || !fills_row(reader, input) || cached.contains(*buffer_of(input)) ||
          length_of(g) == 1 || input.strides[rank - 1] != length_of(g))
        continue;
      const std::size_t host = hosts[turn++ % hosts.size()];
      add_prefetch(members[host], rows.parts[host], dense_operand_of(host), input, rank, tile);
    }
    for (const Access& operand : reader.operands) {
      if (buffer_of(operand)) cached.insert(*buffer_of(operand));
    }
  }
}

}  // namespace ridgeline::cpu
