#include "backend/cpu/plan/unroll.h"

#include <algorithm>

#include "ir/queries.h"

namespace ridgeline::cpu {
namespace {

namespace inst = ir::inst;

/// Each round of Philox waits for the one before, so two vectors of counters must be under way.
constexpr int unroll_with_draws = 8;

/// Whether Philox is most of the body's work.
bool is_mostly_draws(const ir::Body& body) {
  constexpr std::size_t small_body_with_draws = 24;
  return ir::code_size(body) <= small_body_with_draws &&
         std::ranges::any_of(body, &ir::Instruction::as<inst::Draw>);
}

}  // namespace

int unroll_for(const ir::Body& body, std::span<const CodeSpec::Operand> operands) {
  const auto is_gathered = [](const CodeSpec::Operand& it) {
    return it.stride_kind > StrideKind::reversed;
  };
  if (std::ranges::any_of(operands, is_gathered)) return 1;
  if (std::ranges::any_of(body, [](const auto& it) { return index_of(it).has_value(); })) {
    const std::vector<bool> varies =
        varying(body, [&](auto k) { return operands[k].stride_kind != StrideKind::fixed; });
    const auto goes_by_lane = [&](const ir::Instruction& it) {
      return index_of(it) && varies[*index_of(it)];
    };
    // A scatter's main loop spares it the test for lanes that are done.
    if (std::ranges::any_of(body, goes_by_lane)) return body.back().as<inst::Scatter>() ? 2 : 1;
  }
  constexpr std::size_t small_body = 16;
  const std::size_t size = ir::code_size(body);
  if (is_mostly_draws(body)) return unroll_with_draws;
  if (size <= small_body) return 4;
  return size <= large_body ? 2 : 1;
}

int unroll_for_much_work(const ir::Body& body, std::span<const CodeSpec::Operand> operands) {
  constexpr std::size_t huge_body = 160;
  constexpr int short_chain = 8;
  constexpr int chains = 4;  // With more, bodies that have math functions run out of registers.
  const int usual = unroll_for(body, operands);
  const auto is_far_apart = [](const auto& it) { return it.stride_kind > StrideKind::by4; };
  const auto is_indexed = [](const auto& it) { return index_of(it).has_value(); };
  if (ir::cost(body) < short_chain || std::ranges::any_of(operands, is_far_apart) ||
      std::ranges::any_of(body, is_indexed))
    return usual;
  if (usual > 1 && is_mostly_draws(body)) return 2 * unroll_with_draws;
  return ir::code_size(body) <= huge_body ? chains : chains / 2;
}

}  // namespace ridgeline::cpu
