// Every pointwise overload in the operator table against the reference interpreter, with no list to
// keep.

#include <algorithm>
#include <cmath>

#include "core/plain.h"
#include "core/promotion.h"
#include "frontend/builder.h"
#include "ops/table.h"
#include "runtime/inspect.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

bool uses_approximations(const Kernel& kernel, const Inputs& inputs) {
  for (const ir::Statement& statement :
       schedule_of(kernel, inputs.arguments()).program.statements) {
    for (const ir::Instruction& instruction : statement.body) {
      const auto* const apply = instruction.as<ir::inst::Apply>();
      if (apply && info(apply->primitive).typing == ir::Typing::approximate) return true;
    }
  }
  return false;
}

/// These cancel, so their errors follow the size of their operands. See docs/accuracy.md.
bool cancels(const ir::Schema& op) {
  return op.name() == "gelu" || op.name() == "logaddexp" || op.name() == "lgamma";
}

/// For each result, the size below which its tolerance stops shrinking.
std::vector<double> least_sizes(const ir::Schema& op, const Inputs& inputs, DType dtype) {
  const double smallest_normal = dtype == DType::float64   ? 0x1p-1022
                                 : dtype == DType::float16 ? 0x1p-14
                                                           : 0x1p-126;
  std::vector<double> sizes(inputs.tensors[0].view.numel(), smallest_normal);
  if (!cancels(op)) return sizes;
  for (const Viewed& input : inputs.tensors) {
    const std::vector<double> operands = values(input.view);
    for (std::size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = std::max(sizes[i], std::fmin(std::abs(operands[i]), 1));
  }
  return sizes;
}

/// Within a few steps of the dtype.
testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected,
                                  const std::vector<double>& least_sizes) {
  const DType dtype = expected.dtype();
  const double step = dtype == DType::float64   ? 0x1p-50
                      : dtype == DType::float32 ? 0x1p-21
                                                : std::ldexp(1, 1 - detail::facts(dtype).digits);
  const std::vector<double> ours = values(actual);
  const std::vector<double> theirs = values(expected);
  for (std::size_t i = 0; i < theirs.size(); ++i) {
    if (ours.at(i) == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    if (std::isfinite(theirs[i]) &&
        std::abs(ours[i] - theirs[i]) <= step * (least_sizes[i] + std::abs(theirs[i])))
      continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << ours[i] << ", not " << theirs[i];
  }
  return testing::AssertionSuccess();
}

bool is_under_test(const ir::Schema& op) {
  return op.has(ir::trait::is_pointwise) && !op.has(ir::trait::is_internal);
}

Kernel kernel_of(const ir::Schema& op) {
  return detail::KernelImpl::make(frontend::eager_graph({&op}));
}

Inputs random_operands(const ir::Schema& op, DType dtype, Random& random) {
  const Sizes sizes = {random.between(1, 3), random.between(1, 150)};
  Inputs inputs;
  while (inputs.tensors.size() < op.operand_count()) {
    inputs.tensors.push_back(random_view(sizes, dtype, random, !inputs.tensors.empty()));
  }
  // Or else nearly every division of integers would fail.
  if (op.operand_count() == 2 && !is_floating_point(dtype) && random.one_in(2)) {
    const Tensor& memory = inputs.tensors[1].memory;
    for (std::int64_t i = 0; i < memory.numel(); ++i) {
      if (!memory.at({i}).to_bool()) core::plain_fill(memory.select(0, i), -1);
    }
  }
  return inputs;
}

/// A row may refuse a dtype with a TypeError. Any other error fails the test.
bool takes(const ir::Schema& op, DType dtype) {
  // Its default bound of -1 does not fit.
  if (op.name() == "hardtanh" && !core::is_signed(dtype)) return false;
  Random random(0);
  try {
    schedule_of(kernel_of(op), random_operands(op, dtype, random).arguments());
  } catch (const TypeError&) {
    return false;
  }
  return true;
}

TEST(PointwiseOverloads, EachTakesEveryFloatingDtypeOrEveryIntegerOne) {
  for (const ir::Schema& op : ops::operators()) {
    if (!is_under_test(op)) continue;
    const auto takes_all = [&](bool floating) {
      return std::ranges::all_of(all_dtypes, [&](DType dtype) {
        return dtype == DType::bool_ || is_floating_point(dtype) != floating || takes(op, dtype);
      });
    };
    EXPECT_TRUE(takes_all(true) || takes_all(false)) << op.signature;
  }
}

class EveryPointwiseOverload : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Dtypes, EveryPointwiseOverload, testing::ValuesIn(all_dtypes),
                         [](const auto& info) { return std::string(name(info.param)); });

TEST_P(EveryPointwiseOverload, MatchesTheReference) {
  // A call with a zero among its integer divisors is refused, and another is then tried.
  constexpr int tries_per_case = 20;
  std::uint64_t seed = 1000 * static_cast<std::uint64_t>(GetParam());
  for (const ir::Schema& op : ops::operators()) {
    if (!is_under_test(op) || !takes(op, GetParam())) continue;
    const Kernel kernel = kernel_of(op);
    const auto make_inputs = [&](Random& random) {
      return random_operands(op, GetParam(), random);
    };
    int ran = 0;
    for (int tries = 0; ran < case_count(1) && tries < tries_per_case * case_count(1); ++tries) {
      Random random(++seed);
      const Inputs inputs = make_inputs(random);
      if (!uses_approximations(kernel, inputs)) {
        EXPECT_TRUE(matches_reference(kernel, seed, make_inputs, &ran)) << op.signature;
        continue;
      }
      const Tensor expected = runtime::run_reference(kernel, inputs.arguments())[0];
      EXPECT_TRUE(is_close(on_test_device(inputs, kernel)[0], expected,
                           least_sizes(op, inputs, expected.dtype())))
          << op.signature << inputs.describe();
      ++ran;
    }
    EXPECT_EQ(ran, case_count(1)) << op.signature;
  }
}

}  // namespace
}  // namespace ridgeline::test
