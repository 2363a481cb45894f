// Rows by which Python's tracer checks, on each call, what it assumed. Pickles hold their names.

#include "core/fail.h"
#include "core/plain.h"
#include "graph/call.h"

namespace ridgeline::graph {
namespace {

using core::fail;

Value expect(Call& call) {
  const TensorValue& input = call.tensor(0);
  const DType dtype = call.dtype(1, input.dtype);
  const std::int64_t rank = call.integer(2);
  if (input.dtype != dtype || input.layout.rank() != rank) {
    fail<ValueError>(
        "the function relies on a value being {} with {} dimensions, as when it was traced, but "
        "these sizes make it {} with shape {}",
        name(dtype), rank, name(input.dtype), to_string(input.layout.sizes));
  }
  return input;
}

Scalar exactly(Scalar value, Scalar /*unused*/, DType dtype) {
  if (core::convert(dtype, value).to_int() != value.to_int()) {
    fail<ValueError>("{} is out of range for {}", to_string(value), name(dtype));
  }
  return value;
}

Value fit(Call& call) {
  return call.numbers().apply(exactly, call.number(0), {}, call.dtype(1, DType::int64));
}

}  // namespace

std::vector<Row> tracer_rows() {
  return {
      {"tracer::expect(Tensor input, DType dtype, Int rank)", "", script_only, expect},
      {"tracer::fit(Int value, DType dtype)", "", script_only, fit},
  };
}

}  // namespace ridgeline::graph
