// The machine code that is emitted, for this processor and for others.

#include <fmt/format.h>

#include <cstdio>
#include <fstream>
#include <sstream>

#include "backend/cpu/jit/compiler.h"
#include "support/command.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

using testing::ContainsRegex;

cpu::Target neon() { return {"aarch64-linux-gnu", "generic", "", 16, true}; }

std::string cross_compile(const cpu::CodeSpec& spec, const cpu::Target& target) {
  const std::string path = fmt::format("{}ridgeline_{}.ll", testing::TempDir(), getpid());
  std::ofstream(path) << cpu::llvm_ir(spec, target);
  std::string assembly =
      output_of(fmt::format("'{}' -O1 -mcpu={} <'{}'", LLC, target.processor, path));
  std::remove(path.c_str());
  return assembly;
}

/// The blocks that LLVM's comments place in an innermost loop.
std::string inner_loops(const std::string& assembly) {
  std::vector<std::string> blocks(1);
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(".LBB") || line.find(" %bb.") != std::string::npos) blocks.emplace_back();
    blocks.back() += line + '\n';
  }
  std::string text;
  for (const std::string& header : blocks) {
    if (header.find("Inner Loop Header") == std::string::npos) continue;
    text += header;
    const std::string member = "Header=" + header.substr(2, header.find(':') - 2) + ' ';
    for (const std::string& block : blocks) text += block.find(member) != block.npos ? block : "";
  }
  return text;
}

/// Work, and the instructions on whole vectors that it must have in an inner loop.
struct Work {
  Kernel kernel;
  DType dtype;
  std::string x86;
  std::string arm;
};

std::vector<Work> all_work(const cpu::Target& target) {
  const Kernel product = fuse([](auto& a) { return a * (a + a); });
  const Kernel drop = fuse([](auto& a) { return dropout(a, 0.1); });
  const Kernel transpose = fuse([](auto& a) { return a.t().contiguous(); });
  return {{product, DType::float32, "mulps", "fmul"},
          {product, DType::float64, "mulpd", "fmul"},
          {product, DType::int16, "pmullw", "mul"},
          {product, DType::float16, target.converts_float16 ? "cvtps2ph" : "mulps", "fcvtn"},
          {product, DType::bfloat16, "paddd", "add"},
          {drop, DType::float32, "pmuludq", "umull"},
          {drop, DType::bfloat16, "pmuludq", "umull"},
          {transpose, DType::float32, "unpck|shuf|perm", "zip|trn"},
          {transpose, DType::uint8, "unpck|shuf|perm", "zip|trn"}};
}

void check_code(const cpu::Target& target,
                std::string (*assembly_of)(const cpu::CodeSpec&, const cpu::Target&)) {
  const char width = "xy z"[target.vector_bytes / 16 - 1];
  for (const Work& work : all_work(target)) {
    const Kernel kernel = planned_for(work.kernel, usual_caches(target.vector_bytes));
    const Tensor input = empty({500, 700}, work.dtype);
    std::string assembly;
    std::string loops;
    for (const cpu::LoopPlan& loop : cpu_plans(kernel, {input}).loops) {
      for (const cpu::Nest& nest : loop.nests) {
        const std::string text = assembly_of(nest.code, target);
        assembly += text;
        loops += inner_loops(text);
      }
    }
    const std::string wanted = target.triple.starts_with("x86")
                                   ? fmt::format("({})[^\n#]*%{}mm", work.x86, width)
                                   : fmt::format("({})[12]?\tv[0-9]+\\.", work.arm);
    EXPECT_THAT(loops, ContainsRegex(wanted)) << name(work.dtype);
    EXPECT_THAT(assembly, testing::Not(ContainsRegex("\t(callq?|blr?)\t"))) << name(work.dtype);
  }
}

TEST(Assembly, IsVectorCodeWithNoCallOnThisProcessor) {
  check_code(cpu::host_target(), cpu::assembly_for);
}

TEST(Assembly, IsVectorCodeWithNoCallOnOtherProcessors) {
  for (const cpu::Target& target :
       {cpu::Target{"x86_64-linux-gnu", "x86-64-v3", "", 32, true},
        cpu::Target{"x86_64-linux-gnu", "x86-64-v4", "", 64, true}, neon()}) {
    SCOPED_TRACE(target.processor);
    check_code(target, cross_compile);
  }
}

TEST(Assembly, HasNoSse4aOnAmdProcessors) {
  if (!cpu::host_target().triple.starts_with("x86")) GTEST_SKIP() << "only the host's is linked";
  const cpu::Target zen{"x86_64-linux-gnu", "znver3", "+sse4a", 32, true};
  const Kernel kernel =
      planned_for(fuse([](auto& x) { return sum(x, {1}); }), usual_caches(zen.vector_bytes));
  for (const std::int64_t columns : {3, 4, 5, 8}) {
    const CpuPlans plans = cpu_plans(kernel, {empty({10'000, columns}, DType::uint8)});
    const std::string assembly = cpu::assembly_for(plans.loops.front().nests.back().code, zen);
    EXPECT_THAT(assembly, ContainsRegex("vpaddq")) << columns;
    EXPECT_THAT(assembly, testing::Not(ContainsRegex("\t(insertq|extrq)"))) << columns;
  }
}

TEST(Assembly, LeavesOnlyLongRowsToTheCLibrary) {
  const auto code_of = [](const Kernel& kernel, const std::vector<Argument>& arguments) {
    const CpuPlans plans = cpu_plans(planned_for(kernel, usual_caches()), arguments);
    return cpu::llvm_ir(plans.loops.back().nests.back().code, cpu::host_target());
  };
  const Tensor labels = zeros({4}, DType::int64);
  for (const std::int64_t length : {100, 10'000}) {
    const std::string hot = code_of(fuse([&](auto& i) { return one_hot(i, length); }), {labels});
    const std::string rows = code_of(fuse([](auto& x, auto& i) { return index_select(x, 0, i); }),
                                     {zeros({9, length}), labels});
    EXPECT_EQ(hot.find("memset") != std::string::npos, length > 100);
    EXPECT_EQ(rows.find("memmove") != std::string::npos, length > 100);
  }
}

// The property tests compile for x86 only, and a fault in LLVM's back end ends the process.
TEST(Assembly, AnyDTypesAndLayoutsCompileForNeon) {
  const Kernel kernels[] = {fuse([](auto& a, auto& b) { a.copy_(b); }),
                            fuse([](auto& a, auto& b) { a.copy_(add(a, b * 2, 3)); }),
                            fuse([](auto& a, auto& b) { a.copy_(dropout(b / 3)); })};
  Random random(0);
  for (int i = 0; i < case_count(20); ++i) {
    const Sizes sizes = random_sizes(random, 3, 12'000);
    // The dtypes after float64 promote only with themselves.
    const DType dtype = random.pick(all_dtypes);
    const DType other = random.pick(all_dtypes);
    const Viewed a = random_view(sizes, dtype, random, false);
    const Viewed b =
        random_view(sizes, std::max(dtype, other) > DType::float64 ? dtype : other, random, true);
    const Kernel kernel = planned_for(random.pick(kernels), tiny_caches(neon().vector_bytes));
    for (const cpu::LoopPlan& loop : cpu_plans(kernel, {a.view, b.view}).loops) {
      for (const cpu::Nest& nest : loop.nests) {
        EXPECT_THAT(cross_compile(nest.code, neon()), ContainsRegex("\tret"))
            << describe(a.view) << " and " << describe(b.view);
      }
    }
  }
}

TEST(Library, ExportsOnlyItsOwnNamespace) {
  std::istringstream symbols(output_of(fmt::format("'{}' -D -j --defined-only '{}'", NM, LIBRARY)));
  int count = 0;
  for (std::string symbol; symbols >> symbol; ++count) {
    EXPECT_THAT(symbol, ContainsRegex("^_Z(T[ISV])?NK?9ridgeline"));
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace ridgeline::test
