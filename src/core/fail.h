// Throwing formatted errors.
#pragma once

#include <fmt/core.h>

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

/// Runs `body`. Its errors gain the prefix "`context`: ".
template <class Body>
decltype(auto) in_context(std::string_view context, const Body& body) {
  try {
    return body();
  } catch (const Error&) {
    rethrow_in_context(context);
  }
}

/// Guards an invariant of our own, as opposed to checking a user's input.
inline void ensure(bool holds, std::string_view invariant) {
  if (!holds) fail<RuntimeError>("internal error, please report it: expected {}", invariant);
}

}  // namespace ridgeline::core
