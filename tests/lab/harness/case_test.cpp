#include "ridgeline/lab/case.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <set>
#include <thread>

#include "core/machine.h"
#include "core/plain.h"
#include "lab/harness/simulated_clock.h"
#include "lab/running/rows.h"
#include "ridgeline/factories.h"
#include "ridgeline/threads.h"

namespace ridgeline::lab {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::int64_t length = 37;

Tensor copy_of(const Tensor& tensor) {
  Tensor copy = empty(tensor.sizes(), tensor.dtype());
  core::plain_copy(copy, tensor);
  return copy;
}

void copy_all(Tensors t) { core::plain_copy(t[1], t[0]); }

class Measure : public testing::Test {
 protected:
  /// The operands and the reference of a copy from x to y, which starts out already right.
  void declare_copy(DType dtype = DType::float32) {
    const Tensor x = arange(length, dtype);
    c.input("x", x);
    c.output("y", copy_of(x));
    c.reference(copy_all, exact);
  }

  std::vector<Row> run(CacheState cache = CacheState::warm) {
    return measure(
        c,
        {.timing = {.rounds = 3, .iterations = 4}, .cache = cache, .roof = false, .clock = &clock});
  }

  template <class Function>
  void expect_failure(const Function& function, const std::string& message) {
    c.implementation("subject", function);
    const Row row = run().at(0);
    EXPECT_EQ(row.status, Status::failed);
    EXPECT_THAT(row.message, HasSubstr(message));
    EXPECT_TRUE(row.times.empty());
  }

  SimulatedClock clock;
  Case c{"copy", {{{"N", length}}, "long"}};
};

TEST_F(Measure, ARightImplementationGetsTimesAndCounts) {
  declare_copy();
  c.flops(5);
  c.implementation("right", [&](Tensors t) {
    clock.advance(2e-6);
    copy_all(t);
    return t[1];
  });
  const Row row = run().at(0);
  EXPECT_EQ(row.status, Status::verified);
  EXPECT_EQ(row.name, "copy_N37");
  EXPECT_EQ(row.tag, "long");
  EXPECT_EQ(row.iterations, 4);
  EXPECT_THAT(row.times, testing::AllOf(testing::SizeIs(3), Each(DoubleNear(2e-6, 1e-15))));
  EXPECT_EQ(row.bytes_read, 4 * length);
  EXPECT_EQ(row.bytes_written, 4 * length);
  EXPECT_EQ(row.elements, length);
  EXPECT_EQ(row.flops, 5);
}

TEST_F(Measure, AWrongElementIsNamed) {
  declare_copy();
  expect_failure(
      [](Tensors t) {
        copy_all(t);
        t[1].data<float>()[20] = 7;
      },
      "1 of 37 elements differ, first at [20]: got 7.0, expected 20.0");
}

TEST_F(Measure, AnUnwrittenElementIsFoundThoughItHeldTheRightValue) {
  for (const DType dtype : all_dtypes) {
    Case skips_last("copy", {});
    skips_last.input("x", ones({length}, dtype));
    skips_last.output("y", ones({length}, dtype));
    skips_last.reference(copy_all);
    skips_last.implementation(
        "short", [](Tensors t) { core::plain_copy(t[1].slice(0, 0, -1), t[0].slice(0, 0, -1)); });
    EXPECT_THAT(measure(skips_last).at(0).message, HasSubstr("first at [36]")) << name(dtype);
  }
}

TEST_F(Measure, ReturningAnEarlierAnswerFails) {
  c.input("x", arange(length));
  c.reference([](Tensors t) { return copy_of(t[0]); });
  Tensor cached = arange(length);
  expect_failure([&](Tensors /*t*/) { return cached; }, "stays as it was when the inputs change");
  check_close(cached, arange(length));
}

TEST_F(Measure, EachWayToSkipWorkFailsWithItsOwnMessage) {
  c.input("x", randn({length}));
  c.output("y", empty({length}));
  c.reference(copy_all);
  c.implementation("remembers an answer", [first = std::make_shared<Tensor>()](Tensors t) {
    if (!first->defined()) *first = copy_of(t[0]);
    core::plain_copy(t[1], *first);
  });
  c.implementation("skips work that seems done", [](Tensors t) {
    const float last = t[1].data<float>()[length - 1];
    if (!(std::abs(last) < 1e6)) copy_all(t);
  });
  c.implementation("right at first", [calls = std::make_shared<int>()](Tensors t) {
    copy_all(t);
    if (++*calls > 6) t[1].data<float>()[3] = 9;
  });
  c.implementation("while timed: it changed its input x",
                   [calls = std::make_shared<int>()](Tensors t) {
                     copy_all(t);
                     if (++*calls == 6) t[0].data<float>()[3] = 9;
                   });
  c.implementation("right", copy_all);
  const std::vector<Row> rows = run();
  for (const Row& row : std::span(rows).first(4))
    EXPECT_THAT(row.message, HasSubstr(row.implementation));
  EXPECT_EQ(rows.at(4).status, Status::verified);
}

TEST_F(Measure, AWriteAfterTheReturnFails) {
  declare_copy();
  Tensor kept = empty({length});
  std::atomic<float*> target = nullptr;
  const std::jthread late([&](const std::stop_token& stop) {
    for (float count = 0; !stop.stop_requested(); ++count) {
      if (float* const y = target) std::atomic_ref<float>(y[length - 1]).store(count);
    }
  });
  c.implementation("late", [&](Tensors t) {
    copy_all(t);
    target = kept.data<float>();
    return kept;
  });
  EXPECT_THAT(run().at(0).message, HasSubstr("a result changed after the call had returned"));
}

TEST_F(Measure, NumbersAmongTheResultsAreChecked) {
  c.input("x", rand({length}));
  c.reference([](Tensors t) { return std::pair(copy_of(t[0]), 7); });
  c.implementation("right", [](Tensors t) { return std::tuple(copy_of(t[0]), 7.0F); });
  c.implementation("wrong", [](Tensors t) { return std::pair(copy_of(t[0]), 5); });
  const std::vector<Row> rows = run();
  EXPECT_EQ(rows.at(0).status, Status::verified);
  EXPECT_EQ(rows.at(0).bytes_written, 4 * length);
  EXPECT_EQ(rows.at(1).message, "wrong result 1: got 5, expected 7");
}

TEST_F(Measure, AKernelThatKeepsAnswersUnderItsWholeInputFailsByItsTime) {
  c.input("x", randn({length}));
  c.output("y", empty({length}));
  c.reference(copy_all);
  std::set<std::vector<float>> seen;
  expect_failure(
      [&](Tensors t) {
        const bool is_new = seen.emplace(t[0].data<float>(), t[0].data<float>() + length).second;
        clock.advance(is_new ? 1e-3 : 1e-4);
        copy_all(t);
      },
      "a call takes 10.0 times as long on new values");
}

TEST_F(Measure, AnUpdatedOperandIsRestoredIfEarlierCallsChangeTheTime) {
  const auto values = [](Tensors t) { return std::span(t[0].data<float>(), length); };
  c.updated("x", randn({length}));
  c.reference([&](Tensors t) { std::ranges::sort(values(t)); });
  c.implementation("sort", [&](Tensors t) {
    clock.advance(std::ranges::is_sorted(values(t)) ? 1e-6 : 8e-6);
    std::ranges::sort(values(t));
  });
  const Row row = run().at(0);
  EXPECT_THAT(row.times, Each(DoubleNear(8e-6, 1e-15)));
  EXPECT_THAT(row.warnings, testing::ElementsAre(HasSubstr("x is restored before each call")));
}

TEST_F(Measure, ColdCopiesAreCheckedToo) {
  c.input("x", randn({1 << 16}));
  c.output("y", empty({1 << 16}));
  c.reference(copy_all);
  c.implementation("right", copy_all);
  c.implementation("tires", [calls = std::make_shared<int>()](Tensors t) {
    if (++*calls < 6) copy_all(t);
  });
  const std::vector<Row> rows = run(CacheState::cold);
  EXPECT_EQ(rows.at(0).status, Status::verified);
  EXPECT_THAT(rows.at(1).message, HasSubstr("right at first"));
}

TEST_F(Measure, AKeptResultPassesOnlyIfEachCallWritesAllOfIt) {
  const Tensor kept = empty({length});
  const auto copy_to = [](const Tensor& target, std::int64_t count) {
    return [=](Tensors t) {
      core::plain_copy(target.slice(0, 0, count), t[0].slice(0, 0, count));
      return target;
    };
  };
  c.input("x", arange(length, DType::float32));
  c.reference(copy_to(empty({length}), length));
  c.implementation("whole", copy_to(kept, length));
  c.implementation("short", copy_to(kept, length - 1));
  c.implementation("whole again", copy_to(kept, length));
  const auto rows = run();
  EXPECT_EQ(rows.at(0).status, Status::verified);
  EXPECT_THAT(rows.at(1).message, HasSubstr("first at [36]: got 36.0, expected 28.0"));
  EXPECT_EQ(rows.at(2).status, Status::verified);
}

TEST_F(Measure, ACheckerSeesThroughAnEarlierAnswer) {
  c.input("x", arange(length));
  c.checker([](Tensors t, Tensors results) { check_close(results[0], t[0]); });
  expect_failure([cached = arange(length)](Tensors /*t*/) { return cached; }, "inputs change");
}

TEST_F(Measure, ANewResultThatIsPartlyUnwrittenFails) {
  c.input("x", arange(length, DType::float32));
  c.reference([](Tensors t) { return copy_of(t[0]); });
  // It gets blocks that hold the right answer, as it might from an allocator.
  std::vector<Tensor> unused = {arange(length, DType::float32), arange(length, DType::float32)};
  const auto takes_a_block = [&](Tensors /*t*/) {
    const Tensor block = unused.back();
    unused.pop_back();
    return from_blob(block.data(), {length}, DType::float32,
                     {.release = [&unused, block] { unused.push_back(block); }});
  };
  expect_failure(takes_a_block, "37 of 37");
}

TEST_F(Measure, MemoryThatAResultOnlyBorrowsIsNotPoisoned) {
  std::vector<Tensor> kept;
  std::vector<Tensor> given;
  c.input("x", ones({length}));
  c.reference([](Tensors t) { return copy_of(t[0]); });
  c.implementation("lends", [&](Tensors t) {
    given.push_back(copy_of(t[0]));
    return from_blob(kept.emplace_back(copy_of(t[0])).data(), {length}, DType::float32);
  });
  EXPECT_EQ(run().at(0).status, Status::verified);
  for (std::size_t i = 0; i < kept.size(); ++i) check_close(kept[i], given[i], exact);
}

TEST_F(Measure, TheDeclaredOperandsAreNeverWritten) {
  const std::array declared = {ones({length}), ones({length}), ones({length})};
  c.input("x", declared[0]);
  c.output("y", declared[1]);
  c.updated("z", declared[2]);
  const auto clear_all = [](Tensors t) {
    for (const Tensor& operand : t) core::plain_fill(operand, 0);
  };
  c.checker([&](Tensors t, Tensors /*results*/) { clear_all(t); });
  c.before_each_call(clear_all);
  c.implementation("writes", [&](Tensors t) { clear_all(t.subspan(1)); });
  EXPECT_EQ(run().at(0).status, Status::verified);
  for (const Tensor& operand : declared) check_close(operand, ones({length}), exact);
}

TEST_F(Measure, ReturningTheReferencesMemoryFails) {
  Tensor shared = zeros({length});
  c.reference([=](Tensors /*t*/) { return shared; });
  expect_failure([=](Tensors /*t*/) { return shared; }, "the reference's own memory");
}

TEST_F(Measure, ChangingAnInputFailsEvenIfTheNextCallUndoesIt) {
  declare_copy();
  expect_failure(
      [](Tensors t) {
        core::plain_copy(t[1], arange(length));
        t[0].data<float>()[3] *= -1;
      },
      "it changed its input x");
}

TEST_F(Measure, WritingPastAnOutputFails) {
  declare_copy();
  expect_failure(
      [](Tensors t) {
        copy_all(t);
        t[1].data<float>()[length] = 0;
      },
      "it wrote past the end of y");
}

TEST_F(Measure, WritingInTheGapsOfAnOutputFails) {
  c.output("y", ones({10}).slice(0, {}, {}, 2));
  expect_failure([](Tensors t) { std::fill_n(t[0].data<float>(), 9, 0); },
                 "between the elements of y");
}

TEST_F(Measure, WrongSizesAndMissingResultsFail) {
  c.reference([](Tensors /*t*/) { return zeros({2, 3}); });
  c.implementation("sizes", [](Tensors /*t*/) { return zeros({3, 2}); });
  c.implementation("none", [](Tensors /*t*/) {});
  const auto rows = run();
  EXPECT_EQ(rows.at(0).message, "wrong result: got float32[3, 2], expected float32[2, 3]");
  EXPECT_EQ(rows.at(1).message, "it has 0 results, and the reference has 1");
}

TEST_F(Measure, AFailureCostsNoOtherImplementationItsTime) {
  declare_copy();
  int calls = 0;
  c.implementation("spoils", [](Tensors t) { core::plain_fill(t[0], 0); });
  c.implementation("tires", [&](Tensors t) {
    if (++calls > 10) throw std::runtime_error("tired");
    copy_all(t);
  });
  c.implementation("right", copy_all);
  const auto rows = run();
  EXPECT_EQ(rows.at(0).status, Status::failed);
  EXPECT_EQ(rows.at(1).message, "while timed: tired");
  EXPECT_TRUE(rows.at(1).times.empty());
  EXPECT_EQ(rows.at(2).status, Status::verified);
  EXPECT_EQ(rows.at(2).times.size(), 3);
}

TEST_F(Measure, AnUpdatedOperandIsCheckedFromItsFirstValues) {
  const auto increment = [](Tensors t) { ++*t[0].data<std::int64_t>(); };
  c.updated("counter", tensor({41}));
  c.reference(increment);
  c.implementation("right", increment);
  c.implementation("idle", [](Tensors /*t*/) {});
  const auto rows = run();
  EXPECT_EQ(rows.at(0).status, Status::verified);
  EXPECT_EQ(rows.at(0).bytes_read + rows.at(0).bytes_written, 16);
  EXPECT_EQ(rows.at(0).working_set_bytes, 8);
  EXPECT_THAT(rows.at(1).message, HasSubstr("got 41, expected 42"));
}

TEST_F(Measure, CopiesKeepStridesAlignmentAndOverlap) {
  const Tensor base = arange(100);
  c.input("x", base.slice(0, 90, 10, -3));
  c.input("y", base.slice(0, 5));
  c.implementation("looks", [&](Tensors t) {
    EXPECT_EQ(t[0].stride(0), -3);
    EXPECT_EQ(t[0].at({1}).to_int(), 87);
    EXPECT_EQ(t[0].data<std::int64_t>() - t[1].data<std::int64_t>(), 85);
    EXPECT_EQ((reinterpret_cast<std::uintptr_t>(t[1].data()) -
               reinterpret_cast<std::uintptr_t>(base.data())) %
                  64,
              40);
  });
  EXPECT_EQ(run().at(0).status, Status::unverified);
}

TEST_F(Measure, ACheckerDecidesInPlaceOfAReference) {
  c.input("limit", tensor({10}));
  c.checker([](Tensors t, Tensors results) {
    if (results[0].item().to_int() > t[0].item().to_int()) throw std::runtime_error("too large");
  });
  c.implementation("small", [](Tensors /*t*/) { return tensor({3}); });
  c.implementation("large", [](Tensors /*t*/) { return tensor({30}); });
  const auto rows = run();
  EXPECT_EQ(rows.at(0).status, Status::verified);
  EXPECT_EQ(rows.at(1).message, "too large");
}

TEST_F(Measure, AFailingReferenceBlamesNoImplementation) {
  c.reference([](Tensors /*t*/) -> Tensor { throw std::runtime_error("no"); });
  c.implementation("any", [](Tensors /*t*/) {});
  const Row row = run().at(0);
  EXPECT_EQ(row.implementation, "");
  EXPECT_EQ(row.message, "the reference failed: no");
}

TEST_F(Measure, PreparationAndResetsAreNotTimed) {
  c.updated("x", zeros({1}));
  c.before_each_call([&](Tensors t) {
    clock.advance(1);
    *t[0].data<float>() = 0;
  });
  c.prepared_implementation("subject", [&](Tensors t) {
    clock.advance(1);
    return [&, x = t[0].data<float>()] { clock.advance(++*x * 1e-6); };
  });
  EXPECT_THAT(run().at(0).times, Each(DoubleNear(1e-6, 1e-15)));
}

TEST_F(Measure, ColdCallsShareOneRotationThroughMoreThanTheCache) {
  constexpr std::int64_t bytes = 1 << 20;
  std::vector<void*> visited;
  c.input("x", zeros({bytes}, DType::uint8));
  for (const char* name : {"a", "b"}) {
    c.implementation(name, [&](Tensors t) { visited.push_back(t[0].data()); });
  }
  ASSERT_EQ(run(CacheState::cold).at(0).cache, CacheState::cold);

  visited.erase(visited.begin(), visited.begin() + 4);  // the checks
  const std::size_t copies = std::set(visited.begin(), visited.end()).size();
  EXPECT_GT(copies * bytes,
            std::min(core::machine().last_level_bytes, core::machine().memory_bytes / 16));
  for (std::size_t i = copies; i < visited.size(); ++i) ASSERT_EQ(visited[i], visited[i - copies]);
}

TEST_F(Measure, ACallFarAboveItsRoofIsFlagged) {
  c.bytes(1 << 20, 1 << 20);
  c.implementation("impossible", [&](Tensors /*t*/) { clock.advance(1e-9); });
  c.implementation("slow", [&](Tensors /*t*/) { clock.advance(100); });
  const auto rows = measure(c, {.timing = {.rounds = 2, .iterations = 1}, .clock = &clock});
  EXPECT_THAT(rows.at(0).warnings, testing::ElementsAre(HasSubstr("of the roof")));
  EXPECT_GT(rows.at(1).roof_bytes_per_second, 0);
  EXPECT_TRUE(rows.at(1).warnings.empty());
}

TEST_F(Measure, MistakesInADeclarationAreNamed) {
  EXPECT_THAT([&] { c.integer("M"); }, ThrowsMessage<ValueError>(HasSubstr("no attribute M")));
  EXPECT_THAT([&] { c.dtype("N"); }, ThrowsMessage<TypeError>(HasSubstr("N is 37, not a dtype")));
  EXPECT_THROW(c.input("x", Tensor()), ValueError);
  EXPECT_EQ(run().at(0).message, "the case declares no implementation");
  c.implementation("twice", copy_all);
  EXPECT_THROW(c.implementation("twice", copy_all), ValueError);
}

TEST(CheckClose, ToleranceFollowsTheDtype) {
  check_close(tensor({1000.001}), tensor({1000.0}));
  EXPECT_THROW(check_close(tensor({1000.01}), tensor({1000.0})), RuntimeError);
  check_close(tensor({1000.5}, DType::float16), tensor({1000.0}, DType::float16));
  check_close(tensor({1.0}), tensor({2.0}), Tolerance{.absolute = 1});
  EXPECT_THROW(check_close(tensor({1}), tensor({2}), Tolerance{.absolute = 1}), RuntimeError);
}

TEST(CheckClose, SmallValuesAreHeldToTheirOwnDigits) {
  check_close(tensor({1.00001e-8}), tensor({1e-8}));
  EXPECT_THROW(check_close(tensor({1.001e-8}), tensor({1e-8})), RuntimeError);
  EXPECT_THROW(check_close(tensor({0.0}, DType::float16), tensor({4e-6}, DType::float16)),
               RuntimeError);
  check_close(tensor({1e-6, 1.0}), tensor({0.0, 1.0}));
}

TEST(CheckClose, SpecialValues) {
  check_close(tensor({NAN, INFINITY}), tensor({-NAN, INFINITY}), exact);
  check_close(tensor({0.0}), tensor({-0.0}));
  EXPECT_THROW(check_close(tensor({0.0}), tensor({-0.0}), exact), RuntimeError);
  EXPECT_THROW(check_close(tensor({NAN}), tensor({1.0})), RuntimeError);
  EXPECT_THROW(check_close(tensor({1.0}), tensor({INFINITY})), RuntimeError);
  check_close(empty({0, 3}), empty({0, 3}));
}

TEST(CheckClose, NamesTheLogicalIndexInAnyLayout) {
  const Tensor expected = arange(24).view({2, 3, 4}).permute({2, 0, 1}).slice(1, {}, {}, -1);
  const Tensor actual = copy_of(expected);
  check_close(actual, expected);
  actual.data<std::int64_t>()[2 * 6 + 3 + 1] = -1;
  EXPECT_THAT([&] { check_close(actual, expected); },
              ThrowsMessage<RuntimeError>(HasSubstr("first at [2, 1, 1]: got -1, expected 6")));
}

}  // namespace
}  // namespace ridgeline::lab
