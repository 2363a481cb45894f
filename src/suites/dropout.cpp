// Dropout at the shapes of a transformer's activations.

#include <array>
#include <cmath>
#include <cstdint>

#include "core/fail.h"
#include "core/plain.h"
#include "ridgeline/ridgeline.h"
#include "suites/suites.h"

namespace ridgeline::benchmarks {
namespace {

using lab::Tensors;

constexpr std::int64_t seed = 42;

/// The draws of elements 8 * block to 8 * block + 7. This is written from docs/semantics.md, and
/// shares no code with the engine.
std::array<std::uint16_t, 8> draws(std::uint64_t block) {
  using Word = std::uint32_t;
  std::array<Word, 4> x = {Word(block), Word(block >> 32), 0, 0};
  std::array<Word, 2> key = {Word(seed), Word(seed >> 32)};
  for (int round = 0; round < 7; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * x[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * x[2];
    x = {Word(second >> 32) ^ x[1] ^ key[0], Word(second), Word(first >> 32) ^ x[3] ^ key[1],
         Word(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  std::array<std::uint16_t, 8> pieces{};
  for (int i = 0; i < 8; ++i) pieces[i] = x[i / 2] >> (i % 2 * 16);
  return pieces;
}

/// Reads a float32 or 16-bit tensor by row-major index.
class Floats {
 public:
  explicit Floats(const Tensor& tensor) : tensor_(tensor) {
    if (!tensor.is_contiguous()) {
      tensor_ = empty(tensor.sizes(), tensor.dtype());
      core::plain_copy(tensor_, tensor);
    }
    data_ = tensor_.data();
    for (int bits = 0; bits < 1 << 16 && itemsize(tensor.dtype()) == 2; ++bits) {
      const std::uint16_t element = bits;
      halves_.push_back(core::load(tensor.dtype(), &element).to_double());
    }
  }

  float operator[](std::int64_t i) const {
    return halves_.empty() ? static_cast<const float*>(data_)[i]
                           : halves_[static_cast<const std::uint16_t*>(data_)[i]];
  }

 private:
  Tensor tensor_;
  const void* data_ = nullptr;
  std::vector<float> halves_;  ///< the value of each bit pattern
};

/// The mask must be the seed's, exactly. A kept element may be off by the rounding of its dtype.
void check_dropout(const Tensor& input, double p, const Tensor& result) {
  const DType dtype = input.dtype();
  if (result.dtype() != dtype || result.sizes() != input.sizes()) lab::check_close(result, input);
  const double precision = dtype == DType::float32   ? 0x1p-23
                           : dtype == DType::float16 ? 0x1p-10
                                                     : 0x1p-7;
  const double smallest_step = dtype == DType::float16 ? 0x1p-24 : 0;
  const long threshold = std::lround(p * 65536);
  const double scale = 1 / (1 - p);
  const Floats x(input);
  const Floats y(result);
  parallel_for(input.numel(), 1 << 16, [&](std::int64_t begin, std::int64_t end) {
    std::array<std::uint16_t, 8> block{};
    for (std::int64_t i = begin; i < end; ++i) {
      if (i % 8 == 0) block = draws(i / 8);
      const double kept = static_cast<int>(block[i % 8] >= threshold);
      const double expected = kept * scale * x[i];
      if (std::abs(y[i] - expected) <= precision * std::abs(expected) + kept * smallest_step)
        continue;
      fail<RuntimeError>("wrong result: element {} is {}, expected {}", i, y[i], expected);
    }
  });
}

void declare(lab::Case& c) {
  const double p = c.number("p");
  const Tensor x = randn(c.sizes("shape"), c.dtype("dtype"), c.device());
  c.input("x", x);
  c.flops(x.numel());
  c.checker([p](Tensors t, Tensors results) { check_dropout(t[0], p, results[0]); });
  c.implementation("ridgeline", [p](Tensors t) { return dropout(t[0], p, true, seed); });
}

lab::Configs configs(double p, const std::string& tag) {
  return lab::cross_product_configs(
      {{"shape", {lab::Sizes{1024, 4096}, lab::Sizes{1024, 10240}, lab::Sizes{1024, 11008}}},
       {"dtype", {DType::float16, DType::bfloat16, DType::float32}},
       {"p", {p}},
       {"device", {"cpu", "cuda"}}},
      {tag});
}

}  // namespace

lab::Benchmark dropout_suite() {
  return {.operators = {"dropout"},
          .configs = configs(0.5, "short") + configs(0.1, "long"),
          .declare = declare,
          .fuzz = {.sizes = {"shape"}, .strides = true}};
}

}  // namespace ridgeline::benchmarks
