// Looking at a few elements the moment that a call returns, before a thread of its can catch up.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "lab/cases/problem.h"

namespace ridgeline::lab {

/// Some bytes from all over each result, which take far less time to read than the call took.
std::vector<std::byte> glimpse_of(const Returned& results);

/// Makes `count` calls of `loop`, and throws if one returns with some of an output unwritten. It
/// adds little to a call, so it sees a race that a few whole checks would miss. The copies are on
/// the CPU and hold the inputs that `answer` is right for, and all that the calls write are
/// outputs.
void watch_outputs(const CaseContents& contents, const Returned& answer, const Loop& loop,
                   const detail::Rotation& rotation, std::int64_t count);

}  // namespace ridgeline::lab
