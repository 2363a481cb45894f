// Each piece of code that a workload gets on AArch64, run under qemu beside the same piece compiled
// for this processor. Both start from the same memory, and must leave the same bits in it.

#include <fmt/format.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "backend/cpu/jit/compiler.h"
#include "core/plain.h"
#include "processors/workloads.h"
#include "support/command.h"

namespace ridgeline::test {
namespace {

constexpr std::int64_t counter_start = (1LL << 35) - 21;  // So that a counter's low word carries.

/// One call of a nest's code, with all its memory in one block. run_loop.c describes the start.
class LoopCall {
 public:
  LoopCall(const cpu::LoopPlan& loop, const cpu::Nest& nest,
           const std::vector<std::uint64_t>& numbers, Random& random)
      : reduces_(loop.kind == cpu::LoopPlan::Kind::reduced) {
    const auto trips = [&](const cpu::Nest::Loop& it) {
      return it.axis ? it.scale * loop.axes[*it.axis].extent(loop.axes[*it.axis].count - 1) : 1;
    };
    const std::int64_t count = std::ssize(nest.places);
    words_ = {trips(nest.loops.end()[-2]), trips(nest.loops.back()), count, 8 * (5 + count),
              8 * (5 + 3 * count + std::ssize(nest.indexed))};
    words_.resize(5 + count);
    for (const core::Dims& strides : nest.strides) {
      words_.insert(words_.end(), strides.end() - 2, strides.end());
    }
    words_.insert(words_.end(), nest.indexed.begin(), nest.indexed.end());
    words_.insert(words_.end(), numbers.begin(), numbers.end());
    header_words_ = std::ssize(words_);
    for (std::int64_t k = 0; k < count; ++k) {
      const std::size_t operand = nest.places[k].operand;
      const bool counts = operand < loop.operands.size() && !loop.operands[operand].memory();
      const std::int64_t place = counts ? -counter_start - 1 : add_operand(nest, k, random);
      words_[5 + k] = place;
    }
  }

  Tensor run_here(const cpu::CodeSpec& spec) const {
    Tensor memory = copy_of_memory();
    auto* const words = memory.data<std::int64_t>();
    std::vector<std::uintptr_t> addresses;
    for (const std::int64_t place : std::span(words + 5, words[2])) {
      addresses.push_back(place < 0 ? -place - 1 : reinterpret_cast<std::uintptr_t>(words) + place);
    }
    const std::array<std::uintptr_t, cpu::PrefetchCursor::most_at_once> queue{};
    cpu::PrefetchCursor cursor{queue.data(), queue.data() + 1};
    addresses.push_back(reinterpret_cast<std::uintptr_t>(&cursor));
    cpu::code_for(spec)->function(addresses.data(), words + words[3] / 8,
                                  reinterpret_cast<std::uint64_t*>(words + words[4] / 8), words[0],
                                  words[1]);
    return memory;
  }

  Tensor run_emulated(const cpu::CodeSpec& spec, const std::string& stem) const {
    const cpu::Target neon{"aarch64-linux-gnu", "generic", "", 16, true};
    const std::int64_t bytes = 8 * std::ssize(words_);
    Tensor memory = copy_of_memory();
    std::ofstream(stem + ".ll") << cpu::llvm_ir(spec, neon);
    std::ofstream(stem + ".bin").write(static_cast<char*>(memory.data()), bytes);
    output_of(fmt::format(
        "'{1}' -O1 -fp-contract=off -relocation-model=pic -filetype=obj '{0}.ll' -o '{0}.o' && "
        "aarch64-linux-gnu-ld -shared '{0}.o' -o '{0}.so' && "
        "qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu '{2}' '{0}.so' '{0}.bin'",
        stem, LLC, RUN_LOOP));
    std::ifstream(stem + ".bin").read(static_cast<char*>(memory.data()), bytes);
    return memory;
  }

  testing::AssertionResult same_memory(const Tensor& actual, const Tensor& expected) const {
    auto same =
        same_elements(actual.slice(0, 0, header_words_), expected.slice(0, 0, header_words_));
    for (std::size_t k = 0; same && k < regions_.size(); ++k) {
      const auto [dtype, first_word, count] = regions_[k];
      same = same_elements(from_blob(actual.data<std::int64_t>() + first_word, {count}, dtype),
                           from_blob(expected.data<std::int64_t>() + first_word, {count}, dtype));
    }
    return same;
  }

  bool has_changed(const Tensor& memory) const {
    return std::memcmp(memory.data(), words_.data(), 8 * words_.size()) != 0;
  }

 private:
  struct Region {
    DType dtype;
    std::int64_t first_word;
    std::int64_t count;
  };

  Tensor copy_of_memory() const {
    Tensor memory = empty({std::ssize(words_)}, DType::int64);
    std::ranges::copy(words_, memory.data<std::int64_t>());
    return memory;
  }

  /// Appends random elements for all that the strides reach, and a margin. Returns their place.
  std::int64_t add_operand(const cpu::Nest& nest, std::int64_t k, Random& random) {
    constexpr std::int64_t margin = 64;
    const DType dtype = nest.code.operands[k].dtype;
    core::Dims sizes{words_[0], words_[1]};
    core::Dims strides(nest.strides[k].end() - 2, nest.strides[k].end());
    if (!nest.indexed.empty() && nest.indexed[2 * k] > 0) {
      sizes.push_back(nest.indexed[2 * k]);
      strides.push_back(nest.indexed[2 * k + 1]);
    }
    const core::Extent reach = core::extent(sizes, strides);
    const std::int64_t bytes = core::round_up(reach.end - reach.begin + 2 * margin, margin);
    const Region region{dtype, std::ssize(words_), bytes / itemsize(dtype)};
    regions_.push_back(region);
    words_.resize(region.first_word + bytes / 8);
    const Tensor elements = guarded_vector(region.count, dtype, random);
    if (reduces_) make_ordinary(elements, random);
    // These may be indices, of which random bits would leave none in range.
    if (!nest.indexed.empty() && dtype == DType::int64) elements.copy_(remainder(elements, 3));
    std::memcpy(&words_[region.first_word], elements.data(), bytes);
    return 8 * region.first_word + margin - reach.begin;
  }

  bool reduces_;
  std::vector<std::int64_t> words_;
  std::int64_t header_words_ = 0;
  std::vector<Region> regions_;
};

std::vector<std::uint64_t> numbers_of(const ir::Statement& group, const ir::Program& program) {
  ir::NumberSlots slots = program.numbers.initial_values();
  slots[ir::NumberProgram::seed_slot] = 0x123456789ABCDEF;
  std::vector<std::uint64_t> bits;
  for (const ir::Word& word : group.words) {
    const auto* const use = std::get_if<ir::NumberUse>(&word);
    bits.push_back(use != nullptr ? core::to_bits(use->dtype, slots[use->slot]) : 0);
  }
  return bits;
}

class AArch64 : public testing::TestWithParam<DType> {
 protected:
  AArch64() { std::filesystem::create_directories(folder_); }
  ~AArch64() override { std::filesystem::remove_all(folder_); }

  void check(const std::vector<Workload>& workloads, backend::Hardware hardware) {
    for (const Workload& workload : workloads) {
      SCOPED_TRACE(workload.name);
      const CpuPlans schedule =
          cpu_plans(planned_for(workload.kernel, hardware), workload.inputs.arguments());
      for (std::size_t i = 0; i < schedule.loops.size(); ++i) {
        check_loop(schedule.loops[i], numbers_of(schedule.program.statements[i], schedule.program));
      }
    }
  }

  void check_loop(const cpu::LoopPlan& loop, const std::vector<std::uint64_t>& numbers) {
    for (const cpu::Nest& nest : loop.nests) {
      if (!checked_.insert(nest.code).second) continue;
      LoopCall call(loop, nest, numbers, random_);
      // A loop over one element may find its result there already, which would show nothing.
      if (!call.has_changed(call.run_here(nest.code))) call = {loop, nest, numbers, random_};
      const Tensor expected = call.run_here(nest.code);
      EXPECT_TRUE(call.has_changed(expected));
      EXPECT_TRUE(call.same_memory(call.run_emulated(nest.code, folder_ + "/loop"), expected));
    }
  }

  std::string folder_ = fmt::format("{}ridgeline_aarch64_{}", testing::TempDir(), getpid());
  Random random_{0};
  std::set<cpu::CodeSpec> checked_;
};

INSTANTIATE_TEST_SUITE_P(Dtypes, AArch64, testing::ValuesIn(all_dtypes),
                         [](const auto& info) { return std::string(name(info.param)); });

TEST_P(AArch64, HasTheHostsBits) {
  check(pointwise_workloads(GetParam()), usual_caches(16));
  check(layout_workloads(GetParam()), usual_caches(16));
  check(layout_workloads(GetParam()), tiny_caches(16));
  std::cout << checked_.size() << " pieces of code compared\n";
  EXPECT_GT(checked_.size(), 50);
}

}  // namespace
}  // namespace ridgeline::test
