// Any text is refused with a typed error, or compiles and runs as the reference interpreter does.

#include "fuzz/fuzzing.h"
#include "fuzz/kernels.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ridgeline;
  const std::string_view text = test::as_text(data, size);
  test::check_graph_text(text, [&] { return compile(text, {.dynamic = size % 2 == 0}); });
  return 0;
}
