// Throwing formatted errors.
#pragma once

#include <fmt/format.h>

#include <new>
#include <utility>

#include "ridgeline/error.h"

namespace ridgeline::core {

template <class Exception, class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Values...> format,
                                                 Values&&... values) {
  throw Exception(fmt::format(format, std::forward<Values>(values)...));
}

/// Rethrows the current Ridgeline error, of the same type, with "`context`: " before its message.
[[noreturn]] void rethrow_in_context(std::string_view context);

/// Runs `function`, and turns the standard library's failure to allocate into ours.
template <class Function>
decltype(auto) translating_bad_alloc(const Function& function) {
  try {
    return function();
  } catch (const std::bad_alloc&) {
    throw MemoryError("out of memory");
  }
}

/// The same, and its errors gain the prefix "`context`: ". That is text, or a function that gives
/// it, which runs only if there is an error.
template <class Context, class Function>
decltype(auto) in_context(const Context& context, const Function& function) {
  try {
    return translating_bad_alloc(function);
  } catch (const Error&) {
    if constexpr (std::is_invocable_v<Context>)
      rethrow_in_context(context());
    else
      rethrow_in_context(context);
  }
}

/// Whether `function` ends without one of our errors.
template <class Function>
bool succeeds(const Function& function) {
  try {
    function();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Guards an invariant of our own, as opposed to checking a user's input.
inline void ensure(bool holds, std::string_view invariant) {
  if (!holds) fail<RuntimeError>("internal error, please report it: expected {}", invariant);
}

}  // namespace ridgeline::core

namespace ridgeline {
using core::ensure, core::fail;
}
