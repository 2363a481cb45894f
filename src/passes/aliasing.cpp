#include "passes/aliasing.h"

#include <algorithm>
#include <bit>

#include "ir/queries.h"

namespace ridgeline::passes {
namespace {

/// One for each external buffer that a statement touches, over the bytes that they touch.
std::vector<Span> spans_of(const ir::Program& program,
                           const std::function<const void*(ir::Origin)>& address_of) {
  std::vector<std::optional<core::Extent>> touched(program.buffers.size());
  for (const ir::Statement& statement : program.statements) {
    for (const ir::Access& access : statement.operands) {
      if (!buffer_of(access) || !program.buffers[*buffer_of(access)].is_external()) continue;
      const core::Extent bytes = byte_extent(statement.domain.sizes, access);
      std::optional<core::Extent>& hull = touched[*buffer_of(access)];
      hull = hull ? core::Extent{std::min(hull->begin, bytes.begin), std::max(hull->end, bytes.end)}
                  : bytes;
    }
  }
  std::vector<Span> spans;
  for (std::int32_t i = 0; i < std::ssize(program.buffers); ++i) {
    const ir::Buffer& buffer = program.buffers[i];
    if (!touched[i]) continue;
    const auto address = std::bit_cast<std::int64_t>(address_of(buffer.origin));
    spans.push_back({i, buffer.written, *touched[i], address + buffer.shift_bytes()});
  }
  return spans;
}

/// Adds the spans of `cluster`, which overlap in a chain that ends at `end`. If any is written,
/// they become one.
void add_cluster(std::span<const Span> cluster, std::int64_t end, AliasGuards& guards) {
  const auto written = std::ranges::find(cluster, true, &Span::written);
  if (written == cluster.end()) {
    guards.spans.insert(guards.spans.end(), cluster.begin(), cluster.end());
    return;
  }
  Span& whole = guards.spans.emplace_back(*written);
  whole.bytes = {cluster.front().begin() - whole.address, end - whole.address};
  for (const Span& it : cluster) {
    if (it.buffer != whole.buffer)
      guards.aliases.push_back({it.buffer, whole.buffer, it.address - whole.address});
  }
}

}  // namespace

bool sort_and_check_apart(std::span<Span> spans) {
  if (!std::ranges::is_sorted(spans, {}, &Span::begin)) std::ranges::sort(spans, {}, &Span::begin);
  std::int64_t end_of_any = INT64_MIN;
  std::int64_t end_of_written = INT64_MIN;
  for (const Span& it : spans) {
    if (it.begin() < (it.written ? end_of_any : end_of_written)) return false;
    end_of_any = std::max(end_of_any, it.end());
    if (it.written) end_of_written = it.end();
  }
  return true;
}

AliasGuards merge_aliases(ir::Program& program,
                          const std::function<const void*(ir::Origin)>& address_of) {
  const auto is_written_input = [](const ir::Buffer& it) { return it.is_external() && it.written; };
  if (std::ranges::none_of(program.buffers, is_written_input)) return {};
  std::vector<Span> spans = spans_of(program, address_of);
  if (spans.size() < 2) return {};
  std::ranges::stable_sort(spans, {}, &Span::begin);
  AliasGuards guards;
  for (auto first = spans.begin(), last = first; first != spans.end(); first = last) {
    std::int64_t end = first->end();
    for (; last != spans.end() && last->begin() < end; ++last) end = std::max(end, last->end());
    add_cluster({first, last}, end, guards);
  }

  std::vector<const Alias*> alias_of(program.buffers.size(), nullptr);
  for (const Alias& it : guards.aliases) alias_of[it.buffer] = &it;
  for (ir::Statement& statement : program.statements) {
    for (ir::Access& access : statement.operands) {
      if (const Alias* const alias = buffer_of(access) ? alias_of[*buffer_of(access)] : nullptr)
        move_to(access, alias->through, alias->distance);
    }
  }
  return guards;
}

}  // namespace ridgeline::passes
