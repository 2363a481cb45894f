// What the generated functions of an exported library call. They choose a processor level.
#pragma once

#include "embed/run/call.h"

namespace ridgeline::embed {

/// A kernel for one of x86-64's levels, from 1 to 4. Other processors have only level 1.
struct Level {
  Word level;
  Prepared kernel;
};

// Each library renames its copy of these, as of all our symbols, so that several can be linked.
#define RIDGELINE_JOIN(prefix, name) prefix##name
#define RIDGELINE_ENTRY(prefix, name) RIDGELINE_JOIN(prefix, name)

/// `levels` go from the highest down, and end with a level of 0. `numbers` has each one's bits.
extern "C" ridgeline_status RIDGELINE_ENTRY(ridgeline,
                                            _call)(const Level* levels, const void* const* pointers,
                                                   const std::int64_t* sizes, const Word* numbers,
                                                   void* workspace, std::size_t workspace_bytes,
                                                   const ridgeline_threads* threads);

extern "C" int RIDGELINE_ENTRY(ridgeline, _output_shape)(const Level* levels, int output,
                                                         const std::int64_t* sizes,
                                                         std::int64_t* shape);

}  // namespace ridgeline::embed
