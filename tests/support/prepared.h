// Making prepared calls beside the just-in-time compiler's.
#pragma once

#include "support/engine.h"

namespace ridgeline::test {

/// Makes the prepared call on copies of the tensors, with outputs and a workspace that end at an
/// inaccessible page. It must leave what `kernel.run` does, or refuse what that refuses.
///
/// `arguments` are the kernel's. `numbers` are those of them that vary, and then, if the kernel
/// draws without a seed, the 7 and 11 that its generator starts with.
testing::AssertionResult matches_jit(const Kernel& kernel, const PreparedKernel& prepared,
                                     const std::vector<Argument>& arguments, const Sizes& sizes,
                                     const std::vector<Scalar>& numbers = {},
                                     const ridgeline_threads* threads = nullptr);

}  // namespace ridgeline::test
