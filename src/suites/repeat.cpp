// Tensor::repeat, up to an output of 1 GiB.

#include <fmt/format.h>

#include "core/fail.h"
#include "ridgeline/ridgeline.h"
#include "suites/suites.h"

namespace ridgeline::benchmarks {
namespace {

using lab::Sizes;
using lab::Tensors;

/// With each axis split into (repeat, size), the result must equal a broadcast of the input. That
/// needs no second copy of it.
void check_repeat(Tensor input, const Sizes& repeats, const Tensor& result) {
  while (input.dim() < std::ssize(repeats)) input = input.unsqueeze(0);
  Sizes whole;
  Sizes split;
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    const std::int64_t size = input.size(2 * axis);
    whole.push_back(repeats[axis] * size);
    split.insert(split.end(), {repeats[axis], size});
    input = input.unsqueeze(2 * axis);
  }
  if (result.sizes() != Ints(whole)) {
    fail<RuntimeError>("got the sizes {}, expected {}", to_string(result.sizes()),
                       to_string(Ints(whole)));
  }
  lab::check_close(result.view(split), input.expand(split), lab::exact);
}

void declare(lab::Case& c) {
  const Sizes& repeats = c.sizes("repeats");
  c.input("x", randn(c.sizes("shape"), DType::float32, c.device()));
  c.checker([repeats](Tensors t, Tensors results) { check_repeat(t[0], repeats, results[0]); });
  c.implementation("ridgeline", [repeats](Tensors t) { return t[0].repeat(repeats); });
}

std::string total(std::span<const lab::Row> rows) {
  double bytes = 0;
  double seconds = 0;
  double roof_seconds = 0;
  for (const lab::Row& row : rows) {
    bytes += row.bytes_read + row.bytes_written;
    seconds += row.median_seconds();
    roof_seconds += row.median_seconds() * row.fraction_of_roof();
  }
  return fmt::format(
      "total of {}: {:.1f} MB in {:.3f} ms, {:.1f} GB/s{}\n", rows.size(), bytes / 1e6,
      seconds * 1e3, bytes / seconds / 1e9,
      roof_seconds > 0 ? fmt::format(", {:.0f}% of the roof", 100 * roof_seconds / seconds) : "");
}

}  // namespace

lab::Benchmark repeat_suite() {
  return {.operators = {"repeat"},
          .configs = lab::config_list({"shape", "repeats"},
                                      {{Sizes{4, 4, 1}, Sizes{1, 1, 1, 64}},
                                       {Sizes{16, 1, 32}, Sizes{1, 4, 1, 2}},
                                       {Sizes{64, 64, 1, 1}, Sizes{1, 2, 2, 15}},
                                       {Sizes{8, 256, 128}, Sizes{1, 1, 3, 2}},
                                       {Sizes{1, 64, 128, 32}, Sizes{128, 1, 8, 1}},
                                       {Sizes{512, 512}, Sizes{1, 1, 2, 16}}},
                                      {{"device", {"cpu", "cuda"}}}),
          .declare = declare,
          .fuzz = {.sizes = {"shape", "repeats"}, .strides = true},
          .summary = total};
}

}  // namespace ridgeline::benchmarks
