// Any operator by its name.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ridgeline/argument.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline {

namespace detail {
struct KernelImpl;
}

/// An operator that `ridgeline ops` lists, or its in-place form: `NamedOperator("exp_")(x)`.
/// Looking a name up takes microseconds and a call does not, so keep it for calls in a loop.
///
/// Arguments go by position, keyword-only ones too, and those with defaults may be left out. Their
/// kinds choose the overload. Inside `fuse` the call is recorded instead.
class NamedOperator {
 public:
  /// Throws ValueError if there is no such operator.
  explicit NamedOperator(std::string_view name);

  template <class... Arguments>
  Tensor operator()(const Arguments&... arguments) const {
    return call(std::array<Argument, sizeof...(Arguments)>{Argument(arguments)...});
  }

  /// For an operator with one result.
  Tensor call(std::span<const Argument> arguments) const;

  /// Writes the result to `out`, and returns it. `out` must have the result's shape, or no
  /// elements, in which case the handle is pointed at a new tensor of the same dtype.
  Tensor call_out(Tensor& out, std::span<const Argument> arguments) const;
  /// The same with the arguments one by one, which spares a copy of them.
  template <class... Arguments>
  Tensor into(Tensor& out, const Arguments&... arguments) const {
    return out = call_in_general(std::array{Argument(out), Argument(arguments)...}, &out);
  }

  /// For an operator with several results. Inside `fuse` there are no sizes to tell how many parts
  /// `chunk` and its kin give, so they need `expected_count`, which each call of the kernel checks.
  std::vector<Tensor> call_for_several(std::span<const Argument> arguments,
                                       std::optional<std::int64_t> expected_count = {}) const;

 private:
  /// If there is an `out`, it is also the first of `all`.
  Tensor call_in_general(std::span<const Argument> all, const Tensor* out) const;

  const void* overloads_;
  const detail::KernelImpl* only_kernel_ = nullptr;  ///< if no call has a choice to make
};

namespace detail {

template <std::size_t Length>
struct Name {
  constexpr Name(const char (&literal)[Length]) { std::copy_n(literal, Length, text); }
  char text[Length]{};
};

template <Name Spelling>
const NamedOperator& op() {
  return detail::lazy([] { return NamedOperator(Spelling.text); });
}

template <class... Arguments>
std::array<Argument, sizeof...(Arguments)> list(const Arguments&... arguments) {
  return {Argument(arguments)...};
}

}  // namespace detail
}  // namespace ridgeline
