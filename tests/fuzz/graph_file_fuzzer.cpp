// Any text is refused with a typed error, or gives a kernel that runs as the reference interpreter
// does, and that is saved as a text which a further load and save leave alone.

#include <fmt/ranges.h>

#include "fuzz/fuzzing.h"
#include "fuzz/kernels.h"
#include "ops/table.h"
#include "support/graph_files.h"
#include "support/tensors.h"

namespace ridgeline::test {
namespace {

Kernel load_twice(std::string_view text) {
  Kernel kernel = from_saved_text(text);
  const std::string saved = saved_text(kernel);
  try {
    require(saved_text(from_saved_text(saved)) == saved, "saving again changes\n" + saved);
  } catch (const Error& error) {
    require(false, fmt::format("{}, in the saved text\n{}", error.what(), saved));
  }
  return kernel;
}

/// A call from the operator table, which changing bytes would seldom spell.
std::string random_call(Random& random) {
  constexpr const char* arguments[] = {"%0",      "%0",   "%1",      "%2",     "%4",
                                       "%5",      "%8",   "%14",     "None",   "True",
                                       "0",       "1",    "-1",      "2",      "0.5",
                                       "nan",     "[]",   "[0]",     "[1, 1]", "[-1, 3]",
                                       "[[1]]",   "int8", "float64", "cpu",    "channels_last",
                                       "\"mean\""};
  const ops::Operator& op = ops::operators()[random.between(0, std::ssize(ops::operators()) - 1)];
  std::vector<std::string> parts;
  for (const ir::Parameter& parameter : op.parameters) {
    if (parameter.default_value && random.one_in(2)) break;
    const bool is_tensor = (parameter.accepts & ir::kinds::tensor) != 0 && !random.one_in(4);
    parts.push_back(
        fmt::format("{}={}", parameter.name, is_tensor ? "%0" : random.pick(arguments)));
  }
  return fmt::format("{}({})", op.name(), fmt::join(parts, ", "));
}

}  // namespace
}  // namespace ridgeline::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ridgeline::test;
  const std::string_view text = as_text(data, size);
  check_graph_text(text, [&] { return load_twice(text); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t capacity, unsigned seed) {
  using namespace ridgeline::test;
  Random random(seed);
  std::string text(as_text(data, size));
  const std::size_t at = text.find("return ");
  if (at == std::string::npos || !random.one_in(3)) return LLVMFuzzerMutate(data, size, capacity);
  text.replace(at, 7, fmt::format("%v{0} = {1}\nreturn %v{0}, ", size, random_call(random)));
  return replace_input(text, data, size, capacity);
}
