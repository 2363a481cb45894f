// The lab, on cases whose operands are on a GPU.

#include "ridgeline/lab/lab.h"
#include "backend/cuda/gpu.h"

namespace ridgeline::test {
namespace {

using lab::Tensors;
using testing::HasSubstr;

constexpr lab::MeasureOptions briefly{.timing = {.rounds = 2, .iterations = 2}};

TEST(Lab, ChecksOnTheCpuAndTimesBesideTheDriversCopy) {
  lab::Case c("double", {});
  c.input("x", randn({40, 50}, DType::float32, gpu).t());
  c.reference([](Tensors t) {
    EXPECT_EQ(t[0].device(), Device{});
    return t[0] + t[0];
  });
  c.implementation("ours", [](Tensors t) {
    EXPECT_EQ(t[0].device(), gpu);
    return t[0] * 2;
  });
  const lab::Row row = lab::measure(c, briefly).at(0);
  EXPECT_EQ(row.status, lab::Status::verified) << row.message;
  EXPECT_EQ(row.bytes_read, 8000);
  EXPECT_EQ(row.bytes_written, 8000);
  EXPECT_EQ(row.cache, lab::CacheState::cold);
  EXPECT_GT(row.median_seconds(), 0);
  EXPECT_GT(row.roof_bytes_per_second, 0);
}

TEST(Lab, CatchesEachKindOfWrongImplementation) {
  lab::Case c("negate", {});
  c.output("y", empty({100}, DType::int32, gpu));
  c.input("x", arange(1, 101, 1, DType::int32, gpu));
  c.reference([](Tensors t) { t[0].copy_(-t[1]); });
  c.implementation("right", [](Tensors t) { return t[0].copy_(t[1]).neg_(); });
  c.implementation("wrong result", [](Tensors t) { t[0].slice(0, 1).copy_(-t[1].slice(0, 1)); });
  c.implementation("changed its input", [](Tensors t) { t[0].copy_(t[1].neg_()); });
  c.implementation("wrote past the end of y", [](Tensors t) {
    from_blob(t[0].data(), {101}, DType::int32, {.device = gpu}).fill_(0);
    t[0].copy_(-t[1]);
  });
  c.implementation("division by zero", [](Tensors t) {
    static_cast<void>(floor_divide(t[1], t[1] - 1));
    t[0].copy_(-t[1]);
  });
  const std::vector<lab::Row> rows = lab::measure(c, briefly);
  EXPECT_EQ(rows.at(0).status, lab::Status::verified) << rows[0].message;
  for (const lab::Row& row : std::span(rows).subspan(1)) {
    EXPECT_EQ(row.status, lab::Status::failed);
    EXPECT_THAT(row.message, HasSubstr(row.implementation));
  }
}

TEST(Lab, RefusesOperandsOnTwoDevicesAndComparesAcrossThem) {
  lab::Case c("add", {});
  c.input("a", ones({2}, DType::float32, gpu));
  EXPECT_ERROR(c.input("b", ones({2})), ValueError, "operand b is on cpu");
  EXPECT_ERROR(lab::check_close(zeros({2}, DType::float32, gpu), ones({2})), RuntimeError,
               "2 of 2 elements differ");
}

}  // namespace
}  // namespace ridgeline::test
