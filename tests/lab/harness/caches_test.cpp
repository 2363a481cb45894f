// The caches of a server, from a made-up sysfs tree.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>

#include "lab/cases/copies.h"
#include "lab/harness/process.h"
#include "lab/roof/roof.h"

namespace ridgeline::lab {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

/// 64 processors. Each L3 serves four cores and their second threads, 32 places on. The last L3 is
/// three times as large as the others.
class Server : public InFolder {
 protected:
  Server() {
    for (int processor = 0; processor < 64; ++processor) {
      const int core = processor % 32;
      add(processor, 0, "Data", 1, 32, 1U << core);
      add(processor, 1, "Instruction", 1, 64, 1U << core);
      add(processor, 2, "Unified", 2, 1024, 1U << core);
      add(processor, 3, "Unified", 3, core < 28 ? 32768 : 98304, 0xFU << core / 4 * 4);
    }
  }

  core::Machine using_processors(int first, int last) const {
    cpu_set_t processors{};
    for (int processor = first; processor <= last; ++processor) CPU_SET(processor, &processors);
    core::Machine machine{.memory_bytes = 256L << 30, .last_level_bytes = 16 * mebibyte};
    core::read_caches(path(""), processors, machine);
    return machine;
  }

 private:
  void add(int processor, int index, const char* type, int level, int kibibytes,
           unsigned cores) const {
    const std::filesystem::path cache = path(fmt::format("cpu{}/cache/index{}", processor, index));
    std::filesystem::create_directories(cache);
    std::ofstream(cache / "type") << type << '\n';
    std::ofstream(cache / "level") << level << '\n';
    std::ofstream(cache / "size") << kibibytes << "K\n";
    std::ofstream(cache / "shared_cpu_map") << fmt::format("{0:08x},{0:08x}\n", cores);
  }
};

TEST_F(Server, EachLastLevelCacheCountsOnceAndOnlyIfAThreadCanUseIt) {
  const core::Machine whole = using_processors(0, 63);
  EXPECT_EQ(whole.last_level_bytes, 32 * mebibyte);
  EXPECT_EQ(whole.caches.back().shared_by, 8);
  EXPECT_EQ(whole.last_level_bytes_for(64), (7 * 32 + 96) * mebibyte);
  EXPECT_EQ(whole.last_level_bytes_for(2), (96 + 32) * mebibyte);
  EXPECT_EQ(using_processors(2, 5).last_level_bytes_for(64), 64 * mebibyte);
  EXPECT_EQ(using_processors(60, 63).last_level_bytes, 96 * mebibyte);
  EXPECT_EQ(using_processors(64, 65).last_level_bytes_for(2), 16 * mebibyte);
}

TEST_F(Server, AColdCaseAndTheRooflinePassAllTheCaches) {
  const core::Machine machine = using_processors(0, 63);
  const std::int64_t all = machine.last_level_bytes_for(64);
  EXPECT_GT(cold_copies(8 * mebibyte, 64, machine) * 8 * mebibyte, 3 * all);
  EXPECT_LT(cold_copies(8 * mebibyte, 1, machine) * 8 * mebibyte, all);
  EXPECT_EQ(cold_copies(100, 64, machine), cold_copies(100, 1, machine));
  EXPECT_EQ(roofline_end(64, machine), 8 * all);
}

}  // namespace
}  // namespace ridgeline::lab
