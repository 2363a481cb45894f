// Random programs of operators, views and writes: fused, eager and the reference must agree.

#include "core/layout.h"
#include "runtime/inspect.h"
#include "support/engine.h"
#include "support/graph_files.h"

namespace ridgeline::test {
namespace {

using Values = std::vector<Tensor>;
/// Gives the program's next value from the earlier ones.
using Step = std::function<Tensor(const Values&)>;

/// Inputs of one shape, which may be views of one another.
Inputs make_inputs(Random& random) {
  const std::int64_t side = random.between(2, 12);
  const Sizes sizes = random.one_in(2) ? Sizes{2 * side, 2 * side} : random_sizes(random, 3, 3000);
  const DType usual = random.pick(std::array{DType::float32, DType::float16, DType::int32});
  Inputs inputs;
  for (int i = 0; i < 3; ++i) {
    if (i > 0 && !sizes.empty() && random.one_in(6)) {
      const Viewed first = inputs.tensors.front();
      inputs.tensors.push_back(
          {first.view.slice(0, {}, {}, random.pick(Sizes{1, -1})), first.memory});
    } else {
      const DType dtype = random.one_in(4) ? random.pick(all_dtypes) : usual;
      inputs.tensors.push_back(random_view(sizes, dtype, random, false));
    }
  }
  return inputs;
}

Step random_view_step(Random& random, std::size_t a, const Tensor& x) {
  const std::int64_t dim = random.between(0, std::max<std::int64_t>(x.dim() - 1, 0));
  const std::int64_t size = x.dim() > 0 ? x.size(dim) : 1;
  const std::int64_t index = random.between(0, std::max<std::int64_t>(size - 1, 0));
  const std::int64_t small = random.between(2, 3);
  const std::int64_t half = random.between(0, 1);
  const Sizes order = random.permutation(x.dim());
  Sizes repeats(x.dim(), 1);
  if (x.dim() > 0) repeats[dim] = small;
  return random.pick(std::vector<Step>{
      [=](const Values& v) { return v[a].permute(order); },
      [=](const Values& v) { return v[a].slice(dim, {}, {}, -1); },
      [=](const Values& v) { return v[a].slice(dim, half, {}, 2); },
      [=](const Values& v) { return v[a].slice(dim, half, size - 1 + half); },
      [=](const Values& v) { return v[a].slice(dim, half * size / 2, (half + 1) * size / 2); },
      [=](const Values& v) { return v[a].select(dim, index); },
      [=](const Values& v) { return v[a].select(dim, index).unsqueeze(dim); },
      [=](const Values& v) { return v[a].reshape({-1, small}); },
      [=](const Values& v) { return v[a].reshape({small, -1}); },
      [=](const Values& v) { return v[a].repeat(repeats); },
      [=](const Values& v) { return v[a].contiguous(); }});
}

/// Operators that the reference computes to the same bits.
Step random_exact_step(Random& random, std::size_t a, std::size_t b, const Tensor& x) {
  const std::int64_t dim = random.between(0, std::max<std::int64_t>(x.dim() - 1, 0));
  const bool keep = !random.one_in(4);
  return random.pick(std::vector<Step>{
      [=](const Values& v) { return sum(v[a], dim, keep); },
      [=](const Values& v) { return v[a] - mean(v[a], -1, true); },
      [=](const Values& v) { return v[b] * amax(v[a], dim, true); },
      [=](const Values& v) { return sum(v[a]); },
      [=](const Values& v) { return argmin(v[a], dim, keep); },
      [=](const Values& v) { return var(v[a], dim, 1, keep); },
      [=](const Values& v) { return layer_norm(v[a], {x.dim() > 0 ? x.size(-1) : 1}); },
      [=](const Values& v) { return cat({v[a], v[b]}, dim); },
      [=](const Values& v) { return stack({v[a], v[b], v[a]}, dim); },
      [=](const Values& v) {
        return chunk(v[a], x.numel() > 0 && x.size(dim) > 1 ? 2 : 0, dim)[1];
      },
      [=](const Values& v) { return where(v[a] > v[b], v[a], 2); },
      [=](const Values& v) { return clamp(v[a], v[b], 7); },
      [=](const Values& v) { return floor_divide(v[a], 3); },
      [=](const Values& v) { return sqrt(abs(v[a])); }});
}

/// The indices come from the data, so that their producers fuse too.
Step random_indexed_step(Random& random, std::size_t a, std::size_t b, const Tensor& x) {
  const std::int64_t dim = random.between(0, std::max<std::int64_t>(x.dim() - 1, 0));
  const std::int64_t size = std::max<std::int64_t>(x.dim() > 0 ? x.size(dim) : 1, 1);
  const std::int64_t small = random.between(1, 3);
  const auto indices = [=](const Tensor& from) { return remainder(from.to(DType::int64), size); };
  const auto line = [=](const Tensor& from) {
    return indices(from.reshape({-1}).slice(0, 0, size));
  };
  const std::string_view mode =
      random.pick(std::array{"constant", "reflect", "replicate", "circular"});
  return random.pick(std::vector<Step>{
      [=](const Values& v) { return gather(v[a], dim, indices(v[b])); },
      [=](const Values& v) { return index_select(v[a], dim, line(v[b])); },
      [=](const Values& v) {
        return index(v[a].transpose(0, dim),
                     {indices(v[b].select(0, 0)), indices(v[b].select(0, 0)) * 0 - 1});
      },
      [=](const Values& v) { return scatter(v[a], dim, indices(v[b]), v[a]); },
      [=](const Values& v) { return scatter_add_(v[a], dim, indices(v[a]), v[b]); },
      [=](const Values& v) { return index_add(v[a], dim, line(v[b]), v[b]); },
      [=](const Values& v) { return index_copy_(v[a], dim, line(v[a]), v[b]); },
      [=](const Values& v) { return index_fill_(v[a], dim, line(v[b]).slice(0, 0, small), 1); },
      [=](const Values& v) { return index_put_(v[a], {v[b] > 0}, 1); },
      [=](const Values& v) { return v[b].copy_(cumsum(v[a], dim)); },
      [=](const Values& v) { return NamedOperator("cumsum_")(v[a], dim, x.dtype()); },
      [=](const Values& v) { return cummin(v[a], dim).second; },
      [=](const Values& v) { return pad(v[a], {small - 2, 1}, mode); },
      [=](const Values& v) { return pad(v[a], {1, 1, small, 0}, mode); },
      [=](const Values& v) { return roll(v[a], small, dim); },
      [=](const Values& v) { return v[b].copy_(roll(v[a], -small, dim)); },
      [=](const Values& v) { return unfold(v[a], dim, small, 2); },
      [=](const Values& v) { return max_pool1d(v[a], 3, small, 1); },
      [=](const Values& v) { return avg_pool2d(v[a].unsqueeze(0), 3, small, 1); },
      [=](const Values& v) { return v[b] + rand_like(v[a]); }});
}

Step random_approximate_step(Random& random, std::size_t a, std::size_t b, const Tensor& x) {
  const std::int64_t dim =
      random.one_in(2) ? -1 : random.between(0, std::max<std::int64_t>(x.dim() - 1, 0));
  return random.pick(std::vector<Step>{[=](const Values& v) { return softmax(v[a], dim); },
                                       [=](const Values& v) { return logsumexp(v[a], dim, true); },
                                       [=](const Values& v) { return gelu(v[a]); },
                                       [=](const Values& v) { return tanh(v[a]); },
                                       [=](const Values& v) { return sin(v[a]); },
                                       [=](const Values& v) { return pow(v[a], v[b]); }});
}

enum class Operators { basic, exact, approximate, indexed };

Step random_step(Random& random, const Values& values, Operators operators) {
  // Recent values are likelier, which makes chains.
  const auto pick = [&] {
    const std::int64_t last = std::ssize(values) - 1;
    return static_cast<std::size_t>(random.between(random.one_in(2) ? 0 : last - 2, last));
  };
  const std::size_t a = pick();
  const std::size_t b = pick();
  if (operators == Operators::approximate && random.one_in(3))
    return random_approximate_step(random, a, b, values[a]);
  if (operators == Operators::indexed && random.one_in(2))
    return random_indexed_step(random, a, b, values[a]);
  if (operators != Operators::basic && random.one_in(2))
    return random_exact_step(random, a, b, values[a]);
  if (random.one_in(3)) return random_view_step(random, a, values[a]);
  const DType dtype = random.pick(all_dtypes);
  return random.pick(std::vector<Step>{
      [=](const Values& v) { return v[a] + v[b]; }, [=](const Values& v) { return v[a] * v[b]; },
      [=](const Values& v) { return sub(v[a], v[b], 2); },
      [=](const Values& v) { return v[a] / v[b]; }, [=](const Values& v) { return v[a] * 0.3; },
      [=](const Values& v) { return -v[a]; }, [=](const Values& v) { return v[a].to(dtype); },
      [=](const Values& v) { return dropout(v[a], 0.3); },
      [=](const Values& v) { return v[a].add_(v[b]); },
      [=](const Values& v) { return v[a].mul_(3); },
      [=](const Values& v) { return v[a].copy_(v[b]); },
      [=](const Values& v) { return v[a].fill_(1); }});
}

struct Program {
  std::vector<Step> steps;
  std::vector<std::size_t> outputs;

  Values operator()(std::span<const Tensor> inputs) const {
    Values values(inputs.begin(), inputs.end());
    for (const Step& step : steps) values.push_back(step(values));
    Values results;
    for (const std::size_t output : outputs) results.push_back(values[output]);
    return results;
  }
};

Values views_of(const Inputs& inputs) {
  Values views;
  for (const Viewed& input : inputs.tensors) views.push_back(input.view);
  return views;
}

/// Keeps the steps that are valid on these inputs.
Program random_program(Random& random, const Inputs& inputs, Operators operators) {
  Program program;
  Values values = views_of(inputs);
  for (const std::int64_t length = random.between(2, 14); std::ssize(program.steps) < length;) {
    const Step step = random_step(random, values, operators);
    try {
      const Tensor value = step(values);
      if (value.numel() > 40'000) continue;
      values.push_back(value);
      program.steps.push_back(step);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("internal")));
    }
  }
  program.outputs = {values.size() - 1};
  while (random.one_in(2)) program.outputs.push_back(random.between(0, std::ssize(values) - 1));
  return program;
}

class RandomGraphs : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Threads, RandomGraphs, testing::Values(1, 2, 5),
                         testing::PrintToStringParamName());

TEST_P(RandomGraphs, FusedEqualsEagerAndTheReference) {
  const ThreadCount threads(GetParam());
  int banded = 0;
  for (int i = 0; i < case_count(240); ++i) {
    const auto operators = static_cast<Operators>(i % 4);
    const std::uint64_t seed = GetParam() * 1'000'000 + i;
    const auto fresh_inputs = [&] {
      Random source(seed);
      return make_inputs(source);
    };
    Random random(~seed);
    const Program program = random_program(random, fresh_inputs(), operators);
    const Kernel kernel = on_random_hardware(detail::trace(3, program), random);
    if (operators != Operators::approximate) {
      ASSERT_TRUE(matches_reference(kernel, seed, make_inputs));
    }
    banded += cpu_plans(kernel, fresh_inputs().arguments()).bands.empty() ? 0 : 1;

    const Inputs for_eager = fresh_inputs();
    const Inputs for_fused = fresh_inputs();
    manual_seed(seed);
    const Values eager =
        on_test_device(for_eager, [&](const Inputs& it) { return program(views_of(it)); });
    manual_seed(seed);
    ASSERT_TRUE(same_outcome(on_test_device(for_fused, kernel), for_fused, eager, for_eager))
        << "seed " << seed << '\n'
        << kernel.explain(for_fused.arguments());
  }
  EXPECT_GT(banded, 0);
}

TEST(RandomGraphFiles, LoadWithTheSameBits) {
  for (int seed = 0; seed < case_count(120); ++seed) {
    const auto fresh_inputs = [&] {
      Random source(seed);
      return make_inputs(source);
    };
    Random random(~seed);
    const Kernel kernel =
        detail::trace(3, random_program(random, fresh_inputs(), static_cast<Operators>(seed % 4)));
    const Inputs ours = fresh_inputs();
    const Inputs theirs = fresh_inputs();
    Generator first(seed);
    Generator second(seed);
    ASSERT_TRUE(same_outcome(reloaded(kernel).run(ours.arguments(), first), ours,
                             kernel.run(theirs.arguments(), second), theirs))
        << saved_text(kernel);
  }
}

}  // namespace
}  // namespace ridgeline::test
