// Letting the readers of a concatenation fuse with the writers of its pieces.
#pragma once

#include "ir/program.h"

namespace ridgeline::passes {

/// Cuts each statement that reads across a buffer's pieces into one for each piece. What that
/// statement writes is then in pieces too. The trace's meaning stays as it is.
void follow_pieces(ir::Trace& trace);

}  // namespace ridgeline::passes
