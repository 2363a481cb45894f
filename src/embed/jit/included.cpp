#include "embed/jit/included.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
// Defines the symbols `name` and `name`_end around a file's bytes.
#define INCLUDE_FILE(name, path)                              \
  asm(".pushsection .rodata\n" #name                          \
      ":\n"                                                   \
      ".incbin \"" path "\"\n" #name                          \
      "_end:\n"                                               \
      ".popsection");                                         \
  extern "C" [[gnu::visibility("hidden")]] const char name[]; \
  extern "C" [[gnu::visibility("hidden")]] const char name##_end[]

INCLUDE_FILE(ridgeline_runtime_object, RIDGELINE_RUNTIME_OBJECT);
INCLUDE_FILE(ridgeline_embedded_header, RIDGELINE_EMBEDDED_HEADER);
// NOLINTEND(bugprone-macro-parentheses)

namespace ridgeline::embed {

std::string_view runtime_object() {
  return {ridgeline_runtime_object, ridgeline_runtime_object_end};
}

std::string_view embedded_header() {
  return {ridgeline_embedded_header, ridgeline_embedded_header_end};
}

}  // namespace ridgeline::embed
