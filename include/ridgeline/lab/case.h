// What a benchmark's function declares about one case. See docs/lab.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ridgeline/lab/check.h"
#include "ridgeline/lab/config.h"
#include "ridgeline/lab/timer.h"
#include "ridgeline/tensor.h"

namespace ridgeline::lab {

/// A case's operands, in the order declared. The lab passes copies of them to check an
/// implementation and to keep the cache cold, so code must use these and not capture its own.
using Tensors = std::span<const Tensor>;

namespace detail {

struct CaseContents;

/// Copies of the operands, which successive calls of all implementations use in turn.
struct Rotation {
  std::vector<std::vector<Tensor>> copies;
  std::size_t next = 0;
};

using Once = std::function<std::vector<Tensor>(Tensors)>;
using Bind = std::function<Loop(Rotation&)>;

template <class Call, class Convert>
std::vector<Tensor> returned_by(Call&& call, const Convert& convert) {
  if constexpr (std::is_void_v<std::invoke_result_t<Call&>>) {
    call();
    return {};
  } else {
    return std::vector<Tensor>{convert(call())};
  }
}

/// Each result lives until its copy's next turn, so that outputs rotate through memory too.
template <class Prepare>
Loop rotating_loop(const Prepare& prepare, Rotation& rotation) {
  using Call = std::invoke_result_t<const Prepare&, Tensors>;
  using Result = std::remove_cvref_t<std::invoke_result_t<Call&>>;
  struct Slot {
    Call call;
    std::optional<std::conditional_t<std::is_void_v<Result>, char, Result>> result{};
  };
  auto slots = std::make_shared<std::vector<Slot>>();
  for (const auto& copy : rotation.copies) slots->push_back({prepare(copy)});
  return loop_of([slots, &next = rotation.next] {
    Slot& slot = (*slots)[next];
    next = next + 1 == slots->size() ? 0 : next + 1;
    if constexpr (std::is_void_v<Result>) {
      slot.call();
    } else {
      slot.result.reset();
      slot.result.emplace(slot.call());
    }
  });
}

}  // namespace detail

/// A reference or an implementation is a function of `Tensors` that returns nothing, a Tensor or a
/// vector of them. Its *results* are the operands that it writes, then any others that it returns.
class Case {
 public:
  Case(std::string op, Config config);
  ~Case();
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;

  const std::string& op() const;
  const Config& config() const;

  // The attributes. These throw ValueError for an unknown name and TypeError for the wrong type.

  bool flag(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  double number(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  const Sizes& sizes(std::string_view name) const;
  DType dtype(std::string_view name) const;
  /// The attribute "device", or else the CPU.
  Device device() const;

  // The operands, from which bytes are counted. They must be on one device. If that is a GPU, the
  // reference and the checker get copies on the CPU.

  /// Only read. An implementation that changes it fails.
  void input(std::string name, const Tensor& tensor);
  /// Written in full and never read. It is poisoned before each check.
  void output(std::string name, const Tensor& tensor);
  /// Read and written.
  void updated(std::string name, const Tensor& tensor);

  /// What the results must equal. It is called once, and never timed.
  template <class Function>
  void reference(Function function, std::optional<Tolerance> tolerance = {}) {
    set_reference(
        [function = std::move(function)](Tensors operands) {
          return detail::returned_by([&] { return function(operands); }, std::identity());
        },
        tolerance);
  }
  /// In place of a reference: gets the operands as they were before the call, and throws if the
  /// results are wrong.
  void checker(std::function<void(Tensors operands, Tensors results)> check);

  /// The time includes allocating and freeing whatever `function` returns. The first one declared
  /// is the baseline for speed-ups.
  template <class Function>
  void implementation(std::string name, Function function) {
    prepared_implementation(std::move(name), [function = std::move(function)](Tensors operands) {
      return [function, operands] { return function(operands); };
    });
  }
  /// `prepare(operands)` is not timed, and returns the function of no arguments that is. If that
  /// returns some other type, `convert` makes tensors of it for the check, also untimed.
  template <class Prepare, class Convert = std::identity>
  void prepared_implementation(std::string name, const Prepare& prepare,
                               const Convert& convert = {}) {
    add_implementation(
        std::move(name),
        [=](Tensors operands) { return detail::returned_by(prepare(operands), convert); },
        [=](detail::Rotation& rotation) {
          return rotation.copies.size() == 1 ? loop_of(prepare(rotation.copies[0]))
                                             : detail::rotating_loop(prepare, rotation);
        });
  }

  /// Runs, untimed, before every timed call, as to undo a sort. Calls are then timed one by one.
  void before_each_call(std::function<void(Tensors)> reset);

  /// Floating-point operations in one call.
  void flops(std::int64_t count);
  /// In place of the counts that follow from the operands and results.
  void bytes(std::int64_t read, std::int64_t written);
  /// Reports the case as skipped. Return after calling it.
  void skip(std::string reason);

 private:
  friend struct detail::CaseContents;
  void set_reference(detail::Once once, std::optional<Tolerance> tolerance);
  void add_implementation(std::string name, detail::Once once, detail::Bind bind);

  std::unique_ptr<detail::CaseContents> contents_;
};

struct MeasureOptions {
  RoundOptions timing{};
  CacheState cache = CacheState::warm;
  /// 0 is `get_num_threads()`.
  int threads = 0;
  bool roof = true;
  /// For operands on the CPU; null is the wall clock. Those on a GPU get `gpu_clock`.
  Clock* clock = nullptr;
};

/// Checks each implementation, then times the right ones and the roof in interleaved rounds, in
/// this process. One that is wrong or throws a std::exception gets a failed row and no time.
std::vector<Row> measure(const Case& declared, const MeasureOptions& options = {});

}  // namespace ridgeline::lab
