// The PTX that we emit: that NVIDIA's assembler takes it, and what it is made of.

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <regex>
#include <set>

#include "backend/cuda/gpu.h"
#include "backend/cuda/jit/compiler.h"
#include "backend/cuda/plan/program.h"
#include "frontend/builder.h"
#include "ops/table.h"
#include "runtime/inspect.h"
#include "support/command.h"

namespace ridgeline::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Specs = std::set<cuda::GridSpec>;

/// A tensor with no memory behind it.
Tensor fake(const Sizes& sizes, DType dtype = DType::float32) {
  static std::uintptr_t address = 0;
  address += std::uintptr_t{1} << 40;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return from_blob(reinterpret_cast<void*>(address), sizes, dtype, {.device = gpu});
}

Specs specs_of(const Kernel& kernel, const std::vector<Argument>& arguments) {
  Specs specs;
  ir::Program program = schedule_of(kernel, arguments).program;
  for (const cuda::Work& work : cuda::plan_program(program, passes::Fusion::across_operators, {})) {
    specs.insert(work.grid(cuda::widest_access_bytes).spec);
  }
  return specs;
}

std::string ptx_of(const char* name, const std::vector<Argument>& arguments) {
  std::string text;
  for (const cuda::GridSpec& spec : specs_of(operator_kernel(name), arguments)) {
    text += cuda::ptx_for(spec);
  }
  return text;
}

std::ptrdiff_t matches(const std::string& text, const std::string& pattern) {
  const std::regex compiled(pattern);
  return std::distance(std::sregex_iterator(text.begin(), text.end(), compiled), {});
}

/// Returns ptxas's reports. Many kernels go in one file, since it takes longer to start than to
/// run.
std::string assemble(const Specs& specs) {
  std::string merged;
  int count = 0;
  for (const cuda::GridSpec& spec : specs) {
    const std::string ptx = cuda::ptx_for(spec);
    constexpr std::string_view last_of_header = ".address_size 64";
    const std::size_t body = ptx.find(last_of_header) + last_of_header.size();
    if (count++ == 0) merged = ptx.substr(0, body);
    // Every name that a module defines has one of these in it.
    std::string renamed = ptx.substr(body);
    for (const std::string stem : {"ridgeline_", "__nv_", "__internal_", "__cudart_", "_$_str"}) {
      for (auto at = renamed.find(stem); at != renamed.npos; at = renamed.find(stem, at + 1)) {
        renamed.insert(at + stem.size(), fmt::format("{}_", count));
      }
    }
    merged += renamed;
  }
  const auto file =
      std::filesystem::temp_directory_path() / fmt::format("ridgeline{}.ptx", getpid());
  std::ofstream(file) << merged;
  std::string reports;
  for (const char* const target : {"sm_80", "sm_90"}) {
    const std::string report =
        output_of(fmt::format("'{}' --verbose --gpu-name {} --output-file /dev/null '{}' 2>&1",
                              PTXAS, target, file.string()));
    EXPECT_THAT(report, HasSubstr(fmt::format("ridgeline_{}_kernel' for '{}'", count, target)));
    reports += report;
  }
  std::filesystem::remove(file);
  return reports;
}

/// Something that each kind of required parameter takes.
std::vector<Argument> arguments_for(const ir::Schema& op, const Tensor& x, const Tensor& mask,
                                    Ints ints) {
  std::vector<Argument> arguments;
  for (const ir::Parameter& parameter : op.parameters) {
    if (parameter.default_value) break;
    if (parameter.type == "Tensors") {
      arguments.insert(arguments.end(), {x, x});
    } else if ((parameter.accepts & ir::kinds::tensor) != 0 && parameter.name != "value") {
      arguments.emplace_back(parameter.name == "condition" || parameter.name == "mask" ? mask : x);
    } else if ((parameter.accepts & ir::kinds::list) != 0) {
      arguments.emplace_back(ints);
    } else {
      arguments.push_back((parameter.accepts & ir::kinds::integer) != 0 ? Argument(1)
                                                                        : Argument(true));
    }
  }
  return arguments;
}

/// These need indices, or a batch of images.
bool needs_an_example(const ir::Schema& op) {
  constexpr std::array words = {"index",     "gather",      "scatter",  "take", "put",
                                "embedding", "one_hot",     "bincount", "loss", "entropy",
                                "pool",      "interpolate", "randint"};
  return std::ranges::any_of(
      words, [&](auto word) { return op.name().find(word) != std::string_view::npos; });
}

TEST(Ptx, OfIndexingAndWindowsAssembles) {
  Specs specs;
  for (const DType dtype : {DType::float16, DType::float64}) {
    const Tensor x = fake({4, 40, 40}, dtype);
    const Tensor indices = fake({4, 40, 40}, DType::int64);
    const Kernel kernel = fuse([](auto& a, auto& i) {
      const Tensor labels = i.select(1, 0);
      return std::vector{gather(a, 1, i),
                         index(a, {i, i}),
                         one_hot(labels, 9),
                         cross_entropy(a, labels),
                         scatter_reduce(a, 2, i, a, "mean"),
                         masked_scatter(a, a > 0, a),
                         bincount(i.reshape({-1}), 9),
                         pad(a, {1, 1}, "reflect"),
                         max_pool2d(a, 3, 2, 1),
                         adaptive_max_pool2d(a, 7).second,
                         avg_pool2d(a, 5, 1, 2),
                         interpolate(a, 33, "linear"),
                         randint_like(a, 0, 9)};
    });
    specs.merge(specs_of(kernel, {x, indices}));
  }
  assemble(specs);
}

TEST(Ptx, OfEveryOtherOperatorAssembles) {
  const bool all = case_count(1) > 1;
  const std::vector dtypes = all ? std::vector(all_dtypes.begin(), all_dtypes.end())
                                 : std::vector{DType::float16, DType::float64, DType::int32};
  const Tensor mask = fake({40, 40}, DType::bool_);
  const std::vector<Sizes> lists = {{1, 0}, {40, 40}, {20, 20}, {1}};
  Specs specs;
  for (const ir::Schema& op : ops::operators()) {
    if (op.has(ir::trait::is_internal) || op.has(ir::trait::is_view) || needs_an_example(op))
      continue;
    const Kernel kernel =
        detail::KernelImpl::make(frontend::eager_graph({&op}, op.spread_list ? 2 : 0));
    std::string refusal;
    bool lowered = false;
    for (const DType dtype : dtypes) {
      const Tensor x = fake({40, 40}, dtype);
      for (const Sizes& ints : lists) {
        try {
          std::vector<Argument> arguments = arguments_for(op, x, mask, ints);
          if (op.name() == "clamp") arguments.emplace_back(x);
          specs.merge(specs_of(kernel, arguments));
          lowered = true;
          break;
        } catch (const Error& error) {
          refusal = error.what();
        }
      }
    }
    EXPECT_TRUE(lowered) << refusal;
  }
  EXPECT_GT(specs.size(), 300);
  assemble(specs);
}

TEST(Ptx, OfTheFiveWorkloadsSpillsNothing) {
  Specs specs;
  const auto add = [&](const char* name, const std::vector<Argument>& arguments) {
    specs.merge(specs_of(operator_kernel(name), arguments));
  };
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32}) {
    add("dropout", {fake({1024, 11008}, dtype), 0.5});
  }
  add("add", {fake({64, 1, 64}), fake({1, 64, 1})});
  for (const DType one : {DType::int8, DType::int32}) {
    for (const DType two : {DType::int8, DType::int32}) {
      for (const char* const name : {"add", "copy_"}) {
        add(name, {fake({128, 64, 512}, one), fake({128, 64, 512}, two)});
      }
    }
  }
  for (const auto& [shape, repeats] :
       std::vector<std::pair<Sizes, Sizes>>{{{4, 4, 1}, {1, 1, 1, 64}},
                                            {{16, 1, 32}, {1, 4, 1, 2}},
                                            {{64, 64, 1, 1}, {1, 2, 2, 15}},
                                            {{8, 256, 128}, {1, 1, 3, 2}},
                                            {{1, 64, 128, 32}, {128, 1, 8, 1}},
                                            {{512, 512}, {1, 1, 2, 16}}}) {
    add("repeat", {fake(shape), Ints(repeats)});
  }
  specs.merge(
      specs_of(fuse([](auto a, auto b) { return a * (a * b); }), {fake({2048}), fake({2048})}));
  Random random(0);
  for (int i = 0; i < 40; ++i) {
    Sizes sizes(random.between(2, 3));
    for (std::int64_t& size : sizes) size = random.between(16, sizes.size() == 2 ? 400 : 70);
    const auto permuted = [&] {
      const Tensor like = fake(sizes);
      const Sizes strides =
          Ints(core::strides_in_order(sizes, random.permutation(sizes.size()))).to_vector();
      return from_blob(like.data(), sizes, like.dtype(), {.strides = strides, .device = gpu});
    };
    add("add", {permuted(), permuted()});
  }
  const std::string reports = assemble(specs);
  EXPECT_THAT(reports, HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"));
  EXPECT_THAT(reports, Not(ContainsRegex("[1-9][0-9]* bytes (spill|stack)")));
}

const std::string sixteen = "\\.global\\.(v4\\.[buf]32|v2\\.[buf]64)";

TEST(Ptx, OfSoftmaxAndTheNormsIsOneKernelThatReadsEachRowOnce) {
  const std::vector<std::pair<Kernel, int>> kernels_and_operands = {
      {fuse([](auto x, auto, auto) { return softmax(x, -1); }), 2},
      {fuse([](auto x, auto, auto) { return log_softmax(x, -1); }), 2},
      {fuse([](auto x, auto, auto w) { return layer_norm(x, {4096}, w, w); }), 3},
      {fuse([](auto x, auto r, auto w) { return std::vector{x + r, rms_norm(x + r, {4096}, w)}; }),
       5}};
  Specs all;
  for (const auto& [kernel, operands] : kernels_and_operands) {
    for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32}) {
      const Specs specs = specs_of(
          kernel, {fake({4096, 4096}, dtype), fake({4096, 4096}, dtype), fake({4096}, dtype)});
      ASSERT_EQ(specs.size(), 1);
      const cuda::GridSpec& spec = *specs.begin();
      EXPECT_EQ(cuda::GridParameters(spec).operands, operands);
      // Each of a thread's vectors is moved once, and nothing else is.
      const std::string ptx = cuda::ptx_for(spec);
      EXPECT_EQ(matches(ptx, "(ld|st)" + sixteen),
                operands * 4096 / spec.team.threads / spec.lanes);
      EXPECT_EQ(matches(ptx, "(ld|st)" + sixteen), matches(ptx, "(ld|st)\\.global"));
      // Of a thread's 32 elements, none is widened by itself: only the results of batches are.
      EXPECT_THAT(ptx, Not(ContainsRegex("(div|sqrt|rcp)\\.rn\\.f64")));
      EXPECT_LE(matches(ptx, "cvt\\.f64"), std::ssize(spec.stages) * 4);
      all.insert(spec);
    }
  }
  EXPECT_THAT(assemble(all), Not(ContainsRegex("[1-9][0-9]* bytes (spill|stack)")));
}

TEST(Ptx, OfLargeSumsFillsTheGpuWithSixteenByteLoads) {
  for (const DType dtype : {DType::bfloat16, DType::float32}) {
    for (const Kernel& kernel :
         {fuse([](auto x) { return sum(x, 0); }), fuse([](auto x) { return sum(x); })}) {
      ir::Program program = schedule_of(kernel, {fake({4096, 4096}, dtype)}).program;
      const cuda::GridPlan first =
          cuda::plan_program(program, passes::Fusion::across_operators, {})[0].grid(
              cuda::widest_access_bytes);
      EXPECT_GE(first.blocks, 1024);
      const std::string ptx = cuda::ptx_for(first.spec);
      EXPECT_EQ(matches(ptx, "ld" + sixteen), matches(ptx, "ld\\.global"));
      EXPECT_THAT(assemble({first.spec}), Not(ContainsRegex("[1-9][0-9]* bytes (spill|stack)")));
    }
  }
}

TEST(Ptx, MovesSixteenBytesAtOnceWhereLayoutsAllow) {
  for (const DType dtype : all_dtypes) {
    const Tensor x = fake({1001}, dtype);
    const Tensor rows = fake({64, 48}, dtype);
    std::vector texts = {ptx_of("mul", {x, x}), ptx_of("copy_", {fake({1001}, dtype), x}),
                         ptx_of("mul", {rows, rows.select(0, 0)}),
                         ptx_of("repeat", {rows, Ints({2, 3})})};
    const Tensor square = fake({128, 128}, dtype);
    const std::string crossed = ptx_of("mul", {square, square.t()});
    EXPECT_EQ(matches(crossed, "(ld|st)" + sixteen), matches(crossed, "(ld|st)\\.global"))
        << name(dtype);
    if (is_floating_point(dtype)) texts.push_back(ptx_of("dropout", {x, 0.5}));
    for (const std::string& ptx : texts) {
      EXPECT_THAT(ptx, ContainsRegex("ld" + sixteen)) << name(dtype);
      EXPECT_THAT(ptx, ContainsRegex("st" + sixteen)) << name(dtype);
    }
  }
  EXPECT_THAT(ptx_of("mul", {fake({64, 47}), fake({47})}), Not(HasSubstr(".v4")));
}

TEST(Ptx, TurnsCrossingLayoutsInSharedMemoryAndReducesByShuffles) {
  const Tensor x = fake({300, 300});
  EXPECT_THAT(ptx_of("add", {x, x.t()}), AllOf(HasSubstr("st.shared"), HasSubstr("bar.sync")));
  EXPECT_THAT(ptx_of("add", {x.t(), x.t()}), Not(HasSubstr(".shared")));
  EXPECT_THAT(ptx_of("sum", {x, 1}), HasSubstr("shfl.sync.down"));
}

TEST(Ptx, NeverDividesAnIndexAndWidensOnlyWhenItMust) {
  const std::string narrow = ptx_of("add", {fake({1000, 1, 999}), fake({1, 1000, 1})});
  const std::string wide = ptx_of("add", {fake({3000, 1, 999}), fake({1, 1000, 1})});
  EXPECT_THAT(narrow, AllOf(HasSubstr("mul.hi.u32"), Not(HasSubstr("mul.lo.s64"))));
  EXPECT_THAT(wide, HasSubstr("mul.hi.u64"));
  EXPECT_THAT(narrow + wide, Not(ContainsRegex("(div|rem)\\.")));
}

TEST(Ptx, NeedsLibdeviceOnlyForTheLongTailAndNamesIt) {
  const char* const usual = std::getenv("RIDGELINE_LIBDEVICE");
  const std::string previous = usual != nullptr ? usual : "";
  setenv("RIDGELINE_LIBDEVICE", "/nowhere/libdevice.10.bc", 1);
  const Tensor x = fake({100});
  for (const char* const name : {"exp", "log", "tanh", "erf", "sigmoid", "gelu", "sqrt"}) {
    EXPECT_THAT(ptx_of(name, {x}), Not(ContainsRegex("call|approx|ftz"))) << name;
  }
  EXPECT_THAT(ptx_of("remainder", {x, x}), Not(ContainsRegex("call|approx|ftz")));
  EXPECT_ERROR(ptx_of("sin", {x}), RuntimeError, "sinf needs NVIDIA's libdevice.10.bc");
  EXPECT_ERROR(ptx_of("sin", {x}), RuntimeError, "not at /nowhere/libdevice.10.bc");
  setenv("RIDGELINE_LIBDEVICE", PTXAS, 1);
  EXPECT_ERROR(ptx_of("sin", {x}), RuntimeError, "is not libdevice");
  setenv("RIDGELINE_LIBDEVICE", previous.c_str(), 1);
}

}  // namespace
}  // namespace ridgeline::test
