// Names of dtypes and devices, and the text of numbers and lists.

#include <fmt/format.h>

#include <charconv>
#include <utility>

#include "core/fail.h"
#include "ridgeline/device.h"
#include "ridgeline/dtype.h"
#include "ridgeline/scalar.h"
#include "ridgeline/shape.h"

namespace ridgeline {
namespace {

constexpr std::array<std::string_view, all_dtypes.size()> dtype_names = {
    "bool",  "uint8",   "int8",     "int16",   "int32",
    "int64", "float16", "bfloat16", "float32", "float64"};

constexpr std::pair<std::string_view, DType> dtype_aliases[] = {
    {"short", DType::int16},  {"int", DType::int32},     {"long", DType::int64},
    {"half", DType::float16}, {"float", DType::float32}, {"double", DType::float64}};

}  // namespace

std::string_view name(DType dtype) { return dtype_names.at(static_cast<std::size_t>(dtype)); }

DType parse_dtype(std::string_view text) {
  constexpr std::string_view prefix = "torch.";
  const std::string_view bare = text.starts_with(prefix) ? text.substr(prefix.size()) : text;
  for (const DType dtype : all_dtypes) {
    if (bare == name(dtype)) return dtype;
  }
  for (const auto& [alias, dtype] : dtype_aliases) {
    if (bare == alias) return dtype;
  }
  core::fail<ValueError>("\"{}\" is not a dtype; use one of {}", text,
                         fmt::join(dtype_names, ", "));
}

std::string name(Device device) {
  return device.type == DeviceType::cpu ? "cpu" : fmt::format("cuda:{}", device.index);
}

Device parse_device(std::string_view text) {
  if (text == "cpu" || text == "cpu:0") return {};
  if (text == "cuda") return {DeviceType::cuda, 0};
  constexpr std::string_view prefix = "cuda:";
  if (text.starts_with(prefix)) {
    Device device{DeviceType::cuda, 0};
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + prefix.size(), end, device.index);
    if (error == std::errc() && stop == end) return device;
  }
  core::fail<ValueError>("\"{}\" is not a device; use cpu, cuda or cuda:N", text);
}

std::string to_string(Scalar value) {
  if (value.kind() == Scalar::Kind::boolean) return value.to_bool() ? "True" : "False";
  if (value.kind() == Scalar::Kind::integer) return fmt::to_string(value.to_int());
  const std::string text = fmt::to_string(value.to_double());
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string to_string(Ints values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

}  // namespace ridgeline
