// How many vectors a body runs in one iteration of its main loop.
#pragma once

#include <span>

#include "backend/cpu/plan/code_spec.h"

namespace ridgeline::cpu {

/// Two copies of more code than this take too long to compile for all but large calls.
inline constexpr std::size_t large_body = 64;

/// Unrolling spreads the loop's own instructions over more work, which matters to a small body. A
/// large one would run out of registers.
int unroll_for(const ir::Body& body, std::span<const CodeSpec::Operand> operands);

/// A body is mostly one chain of instructions that wait for each other, and a core looks only so
/// far ahead. Several chains side by side keep it busy, but take longer to compile.
int unroll_for_much_work(const ir::Body& body, std::span<const CodeSpec::Operand> operands);

}  // namespace ridgeline::cpu
