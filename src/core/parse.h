// The one parser of number literals.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

#include "ridgeline/scalar.h"

namespace ridgeline::core {

/// Absent unless all of `text` is a number that T can hold. An integer may be given a base.
template <class T>
std::optional<T> parse(std::string_view text, std::same_as<int> auto... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

/// A bool as Python or C++ spells it, or else an int, or else a float.
inline std::optional<Scalar> parse_scalar(std::string_view text) {
  if (text == "True" || text == "true") return true;
  if (text == "False" || text == "false") return false;
  if (const auto integer = parse<std::int64_t>(text)) return *integer;
  return parse<double>(text);
}

}  // namespace ridgeline::core
