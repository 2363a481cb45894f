#include "frontend/rlg/literals.h"

#include <bit>
#include <cmath>
#include <ranges>
#include <utility>

#include "core/fail.h"
#include "core/parse.h"
#include "frontend/rlg/format.h"
#include "ir/print.h"

namespace ridgeline::rlg {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Absent unless `text` is the 64 bits of a NaN, as in "0x7ff8000000000001".
std::optional<Scalar> nan_with_bits(std::string_view text) {
  const auto bits = text.starts_with("0x") ? core::parse<std::uint64_t>(text.substr(2), 16) : 0;
  const auto value = std::bit_cast<double>(bits.value_or(0));
  return std::isnan(value) ? std::optional<Scalar>(value) : std::nullopt;
}

/// An integer that 64 bits cannot hold is refused, and does not become a float.
std::optional<Scalar> parse_number(std::string_view text) {
  if (text.find_first_not_of("-0123456789") != std::string_view::npos)
    return core::parse_scalar(text);
  if (const auto integer = core::parse<std::int64_t>(text)) return *integer;
  if (const auto large = core::parse<std::uint64_t>(text)) return Scalar::from_unsigned(*large);
  return std::nullopt;
}

}  // namespace

bool Literals::at_letter() const { return !scanner_.at_end() && is_letter(scanner_.rest()[0]); }

void Literals::items(const std::function<void()>& item) {
  std::size_t length = 0;
  do {
    if (++length > max_list_length)
      scanner_.fail_here(
          fmt::format("a list has more than the limit of {} items", max_list_length));
    if (++item_count_ > max_list_items)
      scanner_.fail_here(
          fmt::format("the lists have more than the limit of {} items", max_list_items));
    item();
  } while (scanner_.accept(","));
}

ir::Value Literals::constant(int depth) {
  if (scanner_.at("\"")) return string();
  if (scanner_.at("[")) {
    if (depth == max_list_depth)
      scanner_.fail_here(fmt::format("lists nest more than {} deep", max_list_depth));
    scanner_.expect("[");
    std::vector<ir::Value> list;
    if (!scanner_.at("]")) items([&] { list.push_back(constant(depth + 1)); });
    scanner_.expect("]");
    return ir::make_list(std::move(list));
  }
  if (!at_letter()) return ir::Number{number()};
  if (scanner_.accept("None")) return {};
  if (scanner_.at("cpu") || scanner_.at("cuda")) return device();
  if (const std::optional<DType> dtype = optional_dtype()) return *dtype;
  for (std::size_t i = 0; i < std::size(core::memory_format_names); ++i) {
    if (scanner_.accept(core::memory_format_names[i])) return static_cast<MemoryFormat>(i);
  }
  return ir::Number{number()};
}

Scalar Literals::number() {
  const std::string_view rest = scanner_.rest();
  const auto is_in_number = [](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '.' || c == '+' || c == '-';
  };
  const std::string_view token(rest.begin(), std::ranges::find_if_not(rest, is_in_number));
  std::optional<Scalar> value = parse_number(token);
  if (!value) scanner_.fail_expecting("a value, or a constant that 64 bits can hold");
  scanner_.take(token.size());
  if (token != "nan" || !scanner_.accept("(")) return *value;
  const frontend::Position position = scanner_.position();
  value = nan_with_bits(scanner_.word("the bits of a NaN"));
  if (!value) scanner_.fail_at(position, "these are not the bits of a NaN");
  scanner_.expect(")");
  return *value;
}

std::string Literals::string() {
  const std::string_view rest = scanner_.rest();
  std::string text;
  for (std::size_t i = 1; i < rest.size() && rest[i] != '\n' && rest[i] != '\r'; ++i) {
    if (rest[i] == '"') {
      scanner_.take(i + 1);
      return text;
    }
    if (rest[i] != '\\') {
      text += rest[i];
      continue;
    }
    const std::string_view escape = rest.substr(++i, 3);
    if (escape.starts_with('"') || escape.starts_with('\\') || escape.starts_with('n')) {
      text += escape[0] == 'n' ? '\n' : escape[0];
      continue;
    }
    const auto byte = escape.size() == 3 && escape[0] == 'x'
                          ? core::parse<std::uint8_t>(escape.substr(1), 16)
                          : std::nullopt;
    if (!byte) scanner_.fail_here(R"(a string has an escape other than \", \\, \n and \xNN)");
    text += static_cast<char>(*byte);
    i += 2;
  }
  scanner_.fail_here("a string has no closing quote on its line");
}

std::string Literals::name() {
  if (scanner_.at("\"")) return string();
  const std::string_view rest = scanner_.rest();
  const std::size_t length = std::ranges::find_if_not(rest, ir::is_plain_in_name) - rest.begin();
  if (length == 0) scanner_.fail_expecting("the input's name");
  return std::string(scanner_.take(length));
}

std::optional<DType> Literals::optional_dtype() {
  for (const DType dtype : all_dtypes) {
    if (scanner_.accept(ridgeline::name(dtype))) return dtype;
  }
  return std::nullopt;
}

DType Literals::dtype() {
  const std::optional<DType> dtype = optional_dtype();
  if (!dtype) scanner_.fail_expecting("a dtype");
  return *dtype;
}

Device Literals::device() {
  if (scanner_.accept("cpu")) return {};
  scanner_.expect("cuda");
  scanner_.expect(":");
  const frontend::Position position = scanner_.position();
  const std::int64_t index = scanner_.integer();
  if (!std::in_range<std::uint8_t>(index))
    scanner_.fail_at(position, fmt::format("there is no device cuda:{}", index));
  return {DeviceType::cuda, static_cast<std::uint8_t>(index)};
}

/// One alternative of a type, in the words of ir::describe.
ir::Kinds Literals::kinds() {
  std::vector<ir::Kinds> sets{ir::kinds::any, ir::kinds::number};
  for (ir::Kinds kind = 1; kind < ir::kinds::any; kind <<= 1) sets.push_back(kind);
  for (const ir::Kinds set : sets) {
    const std::string words = ir::describe(set);
    frontend::Scanner ahead = scanner_;
    const auto accept = [&](auto word) { return ahead.accept({word.begin(), word.end()}); };
    if (std::ranges::all_of(words | std::views::split(' '), accept)) {
      scanner_ = ahead;
      return set;
    }
  }
  scanner_.fail_expecting(R"(a type, such as "float32[*, 8]" or "a float")");
}

ir::Type Literals::type() {
  ir::Type type{.dtype = optional_dtype()};
  type.kinds = type.dtype ? ir::kinds::tensor : kinds();
  if (type.kinds == ir::kinds::tensor && scanner_.at("["))
    type.sizes = dims([&] { return declared_size(); });
  while (scanner_.accept("or")) type.kinds |= kinds();
  return type;
}

std::int64_t Literals::declared_size() {
  if (scanner_.accept("*")) return ir::Type::any_size;
  const frontend::Position position = scanner_.position();
  const bool is_symbol = scanner_.at("SS");
  const std::int64_t size = is_symbol ? symbol() : scanner_.integer();
  if (is_symbol ? size >= ir::Type::any_size : size < 0)
    scanner_.fail_at(position, "a size is 0 or more, or *, or a symbol from SS(-2) down");
  return size;
}

std::int64_t Literals::symbol() {
  scanner_.expect("SS");
  scanner_.expect("(");
  const std::int64_t symbol = scanner_.integer();
  scanner_.expect(")");
  return symbol;
}

Dims Literals::ints() {
  return dims([&] { return scanner_.integer(); });
}

Dims Literals::dims(const std::function<std::int64_t()>& item) {
  Dims result;
  scanner_.expect("[");
  if (!scanner_.at("]")) items([&] { result.push_back(item()); });
  scanner_.expect("]");
  return result;
}

}  // namespace ridgeline::rlg
