// Keeping main memory busy while a band computes.
#pragma once

#include "passes/common_rows.h"

namespace ridgeline::cpu {

/// Only the first statement to read an input gets it from main memory, which would then idle while
/// the others compute. So the others, the costliest first, prefetch it, and the reader helps if
/// there is only one other. A tile has `tile` rows.
void prefetch_next_tile(std::span<ir::Statement> members, passes::CommonRows& rows,
                        std::int64_t tile);

}  // namespace ridgeline::cpu
