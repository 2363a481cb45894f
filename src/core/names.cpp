// Names of dtypes and devices, and the text of numbers and lists.

#include <fmt/ranges.h>

#include <ranges>

#include "core/fail.h"
#include "core/parse.h"
#include "ridgeline/cuda.h"
#include "ridgeline/device.h"
#include "ridgeline/dtype.h"
#include "ridgeline/scalar.h"
#include "ridgeline/shape.h"

namespace ridgeline {

DType parse_dtype(std::string_view text) {
  constexpr std::string_view prefix = "torch.";
  const std::string_view bare = text.starts_with(prefix) ? text.substr(prefix.size()) : text;
  for (const DType dtype : all_dtypes) {
    if (bare == name(dtype) || (!bare.empty() && bare == detail::facts(dtype).alias)) return dtype;
  }
  fail<ValueError>(
      "\"{}\" is not a dtype; use one of {}", text,
      fmt::join(detail::dtype_table | std::views::transform(&detail::DTypeFacts::name), ", "));
}

std::string name(Device device) {
  return device.type == DeviceType::cpu ? "cpu" : fmt::format("cuda:{}", device.index);
}

Device parse_device(std::string_view text) {
  if (text == "cpu" || text == "cpu:0") return {};
  if (text == "cuda") return cuda::current_device();
  constexpr std::string_view prefix = "cuda:";
  const auto index = text.starts_with(prefix)
                         ? core::parse<std::uint8_t>(text.substr(prefix.size()))
                         : std::nullopt;
  if (index) return {DeviceType::cuda, *index};
  fail<ValueError>("\"{}\" is not a device; use cpu, cuda or cuda:N", text);
}

std::string to_string(Scalar value) {
  if (value.kind() == Scalar::Kind::boolean) return value.to_bool() ? "True" : "False";
  if (value.exceeds_int64()) return fmt::to_string(static_cast<std::uint64_t>(value.to_int()));
  if (value.kind() == Scalar::Kind::integer) return fmt::to_string(value.to_int());
  const std::string text = fmt::to_string(value.to_double());
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string to_string(Ints values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

}  // namespace ridgeline
