// What a benchmark's function declares about one case. See docs/benchmarks.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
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

/// One thing that a call has returned. A plain number is held as a tensor of no dimensions.
struct Result {
  Tensor tensor;
  bool is_number = false;
};

Result number_result(Scalar number);

using Returned = std::vector<Result>;
using Once = std::function<Returned(Tensors)>;

/// An implementation on a rotation's operands. The very calls that are timed are also checked.
struct Bound {
  Loop loop;
  std::function<Returned(std::size_t copy)> once;
  std::string note{};  ///< for its row
};

using Bind = std::function<Bound(Rotation&)>;

template <class T>
void gather(const T& value, Returned& results) {
  if constexpr (std::is_same_v<T, Result>) {
    results.push_back(value);
  } else if constexpr (std::is_convertible_v<T, Tensor>) {
    results.push_back({value});
  } else if constexpr (std::is_convertible_v<T, Scalar>) {
    results.push_back(number_result(value));
  } else if constexpr (std::ranges::range<T>) {
    for (const auto& item : value) gather(item, results);
  } else {
    std::apply([&](const auto&... items) { (gather(items, results), ...); }, value);
  }
}

template <class Call, class Convert>
Returned returned_by(Call&& call, const Convert& convert) {
  Returned results;
  if constexpr (std::is_void_v<std::invoke_result_t<Call&>>) {
    call();
  } else {
    gather(convert(call()), results);
  }
  return results;
}

/// Among several copies, each result lives until its copy's next turn, so that outputs rotate
/// through memory too.
template <class Prepare, class Convert>
Bound bind(const Prepare& prepare, const Convert& convert, Rotation& rotation) {
  using Call = std::invoke_result_t<const Prepare&, Tensors>;
  using Value = std::remove_cvref_t<std::invoke_result_t<Call&>>;
  struct Slot {
    Call call;
    std::optional<std::conditional_t<std::is_void_v<Value>, char, Value>> result{};
  };
  auto slots = std::make_shared<std::vector<Slot>>();
  for (const auto& copy : rotation.copies) slots->push_back({prepare(copy)});
  const auto once = [slots, convert](std::size_t copy) {
    return returned_by((*slots)[copy].call, convert);
  };
  if (slots->size() == 1) {
    return {loop_of([slots, &call = slots->front().call]() -> decltype(auto) { return call(); }),
            once};
  }
  const auto call_next = [slots, &next = rotation.next] {
    Slot& slot = (*slots)[next];
    next = next + 1 == slots->size() ? 0 : next + 1;
    if constexpr (std::is_void_v<Value>) {
      slot.call();
    } else {
      slot.result.reset();
      slot.result.emplace(slot.call());
    }
  };
  return {loop_of(call_next), once};
}

}  // namespace detail

/// A reference or an implementation is a function of `Tensors` that returns nothing, a Tensor, a
/// number, or a vector or tuple of those. Its *results* are the operands that it writes, then
/// whatever else it returns.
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

  /// What the results must equal. It is called on the declared values and on fresh ones, untimed.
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
    const auto prepare = [function = std::move(function)](Tensors operands) {
      return [function, operands] { return function(operands); };
    };
    add_implementation(std::move(name), binder(prepare, std::identity()), /*is_prepared=*/false);
  }
  /// `prepare(operands)` is not timed, and returns the function of no arguments that is. If that
  /// returns some other type, `convert` makes tensors of it for the check, also untimed.
  template <class Prepare, class Convert = std::identity>
  void prepared_implementation(std::string name, const Prepare& prepare,
                               const Convert& convert = {}) {
    add_implementation(std::move(name), binder(prepare, convert), /*is_prepared=*/true);
  }

  /// Overwrites the inputs with other valid values, in place of those that the lab would derive
  /// from the declared ones. Implementations must be right on them.
  void fresh_values(std::function<void(Tensors)> draw);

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
  void add_implementation(std::string name, detail::Bind bind, bool is_prepared);
  static detail::Bind binder(const auto& prepare, const auto& convert) {
    return [=](detail::Rotation& rotation) { return detail::bind(prepare, convert, rotation); };
  }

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

/// Times the implementations and the roof in interleaved rounds, in this process, and checks them
/// before, between and after the rounds. One that is wrong or throws a std::exception gets a failed
/// row and no time.
std::vector<Row> measure(const Case& declared, const MeasureOptions& options = {});

}  // namespace ridgeline::lab
