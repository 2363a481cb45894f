#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "lab/cases/copies.h"
#include "lab/roof/probe.h"
#include "ridgeline/factories.h"
#include "ridgeline/lab/roofline.h"

namespace ridgeline::lab {
namespace {

Traffic count(const std::vector<Tensor>& read, const std::vector<Tensor>& written) {
  return count_traffic(read, written);
}

TEST(Traffic, FollowsDtypesAndBroadcasting) {
  const Tensor row = empty({1, 64}, DType::int8).expand({32, 64});
  EXPECT_EQ(count({row, empty({32, 64}, DType::int32)}, {empty({32, 64}, DType::int32)}),
            (Traffic{64 + 8192, 8192}));
}

TEST(Traffic, CountsMemoryOnce) {
  const Tensor x = empty({8, 8});
  EXPECT_EQ(count({x, x, x.t()}, {}), (Traffic{256, 0}));
  EXPECT_EQ(count({x}, {x}), (Traffic{256, 256, 256}));
  EXPECT_EQ(count({empty_strided({100, 3}, {1, 1})}, {}), (Traffic{102L * 4, 0}));
  EXPECT_EQ(count({x.slice(1, 0, {}, 2), x.slice(1, 1, {}, 2)}, {empty({0, 5})}),
            (Traffic{256, 0}));
}

/// A probe that skipped any of its bytes would give a roof that nothing can reach.
void expect_moves_every_word(ProbeFinder find, Store store, ProbeStyle style, std::int64_t reads,
                             std::int64_t writes) {
  constexpr std::int64_t unit_words = unit_bytes / 8;
  constexpr std::uint64_t untouched = 0xABCDEF0123456789;
  const Tensor memory = aligned_bytes((reads + writes + 1) * unit_bytes, unit_bytes);
  const std::span source(static_cast<std::uint64_t*>(memory.data()), reads * unit_words);
  const std::span target(source.data() + source.size(), (writes + 1) * unit_words);
  for (std::size_t i = 0; i < source.size(); ++i) source[i] = (i + 1) * (i + 7);
  std::ranges::fill(target, untouched);

  const std::uint64_t sum =
      find(store, style)({reinterpret_cast<std::byte*>(source.data()), reads,
                          reinterpret_cast<std::byte*>(target.data()), writes});
  const std::uint64_t updated = store == Store::update ? writes * unit_words * untouched : 0;
  EXPECT_EQ(sum, std::accumulate(source.begin(), source.end(), updated));
  EXPECT_EQ(std::ranges::count(target.first(writes * unit_words), untouched), 0);
  EXPECT_EQ(std::ranges::count(target.last(unit_words), untouched), unit_words);
}

TEST(Probe, MovesExactlyItsBytesOnEveryInstructionSet) {
  const std::vector<ProbeFinder> finders = probe_finders();
  for (std::size_t set = 0; set < finders.size(); ++set) {
    for (const Store store : {Store::plain, Store::streaming, Store::update}) {
      for (const int streams : {1, 2, 4}) {
        for (const auto& [reads, writes] :
             {std::pair{0, 5}, {5, 0}, {1, 1}, {14, 7}, {5, 4}, {3, 11}}) {
          SCOPED_TRACE(testing::Message() << "set " << set << " " << streams << " " << reads);
          for (const bool narrow : {false, true}) {
            expect_moves_every_word(finders[set], store, {streams, false, narrow}, reads, writes);
            expect_moves_every_word(finders[set], store, {streams, true, narrow}, reads, writes);
          }
        }
      }
    }
  }
}

TEST(Probe, CopiesExactlyItsBytes) {
  const std::vector source(3 * unit_bytes, std::byte{7});
  std::vector target(3 * unit_bytes, std::byte{0});
  find_probe(Store::copied, {})({source.data(), 2, target.data(), 2});
  EXPECT_EQ(std::ranges::count(target, std::byte{7}), 2 * unit_bytes);
}

TEST(Probe, ReadsAgainInEachPass) {
  const Tensor memory = aligned_bytes(unit_bytes, unit_bytes);
  std::fill_n(static_cast<std::uint64_t*>(memory.data()), unit_bytes / 8, 3);
  const ProbeSpan span{
      .source = static_cast<std::byte*>(memory.data()), .read_units = 1, .passes = 5};
  EXPECT_EQ(find_probe(Store::plain, {})(span), unit_bytes / 8 * 3 * 5);
}

TEST(Roof, ExistsForAnyMix) {
  for (const Traffic traffic :
       {Traffic{1, 0}, {0, 100'000}, {300'000, 70'001, 50'000}, {4096, 4096, 4096}}) {
    EXPECT_GT(measure_roof(traffic, 3), 0);
  }
  EXPECT_GT(measure_roof({5000, 300}, 1, CacheState::cold), 0);
  EXPECT_THROW(measure_roof({}, 1), ValueError);
  EXPECT_THROW(measure_roof({10, 10, 11}, 1), ValueError);
}

TEST(Roofline, HasACurveForEachMix) {
  std::vector<std::string> points;
  for (const RoofPoint& point : measure_roofline(1, 100 << 10, 4)) {
    points.push_back(point.probe + std::to_string(point.working_set_bytes >> 10));
  }
  EXPECT_THAT(points, testing::ElementsAre("read16", "read64", "write16", "write64", "copy16",
                                           "copy64", "add16", "add64"));
  EXPECT_THROW(measure_roofline(1, 100), ValueError);
}

}  // namespace
}  // namespace ridgeline::lab
