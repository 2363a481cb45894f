// Graph files as text, with no file in between.
#pragma once

#include <gtest/gtest.h>

#include "frontend/rlg/reader.h"
#include "frontend/rlg/writer.h"
#include "runtime/kernel_impl.h"

namespace ridgeline::test {

inline std::string saved_text(const Kernel& kernel) {
  std::string text;
  rlg::writer_of(KernelImpl::of(kernel).graph)([&](std::string_view piece) { text += piece; });
  return text;
}

inline Kernel from_saved_text(std::string_view text) {
  return KernelImpl::make(rlg::read(text, "f.rlg"));
}

/// The test fails unless saving the result gives the same text again.
inline Kernel reloaded(const Kernel& kernel) {
  const std::string text = saved_text(kernel);
  Kernel loaded = from_saved_text(text);
  EXPECT_EQ(saved_text(loaded), text);
  return loaded;
}

}  // namespace ridgeline::test
