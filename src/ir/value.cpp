#include "ir/value.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace ridgeline::ir {

std::string describe(Kinds set) {
  constexpr std::pair<Kinds, std::string_view> names[] = {
      {kinds::any, "any value"},    {kinds::tensor, "a Tensor"},
      {kinds::dtype, "a dtype"},    {kinds::memory_format, "a memory format"},
      {kinds::device, "a Device"},  {kinds::number, "a number"},
      {kinds::floating, "a float"}, {kinds::integer, "an int"},
      {kinds::boolean, "a bool"},   {kinds::list, "a list"},
      {kinds::text, "a str"},       {kinds::none, "None"}};
  std::string text;
  for (const auto& [members, name] : names) {
    if ((set & members) != members) continue;
    text += fmt::format("{}{}", text.empty() ? "" : " or ", name);
    set &= ~members;
  }
  return text.empty() ? "an object" : text;
}

Kinds Value::kind() const {
  if (const Number* const number = std::get_if<Number>(this)) return kind_of(number->value.kind());
  constexpr Kinds by_index[] = {kinds::none,  kinds::tensor, kinds::number,        kinds::list,
                                kinds::dtype, kinds::device, kinds::memory_format, kinds::text};
  return by_index[index()];
}

Value make_list(std::vector<Value> items) {
  constexpr int max_depth = 32;
  int depth = 1;
  for (const Value& item : items) {
    if (const List* const list = std::get_if<List>(&item)) depth = std::max(depth, list->depth + 1);
  }
  if (depth > max_depth) fail<ValueError>("lists nest more than {} deep", max_depth);
  return List{std::make_shared<const std::vector<Value>>(std::move(items)), depth};
}

Value make_list(Ints items) {
  std::vector<Value> values;
  values.reserve(items.size());
  for (const std::int64_t item : items) values.emplace_back(Number{item});
  return make_list(std::move(values));
}

Kinds kind_of(const Argument& argument) {
  constexpr Kinds by_kind[] = {kinds::none,          kinds::tensor, kinds::number,
                               kinds::list,          kinds::dtype,  kinds::device,
                               kinds::memory_format, kinds::text,   kinds::list};
  const Kinds kind = by_kind[static_cast<std::size_t>(argument.kind())];
  return kind == kinds::number ? kind_of(argument.number().kind()) : kind;
}

Value make_constant(const Argument& argument) {
  switch (argument.kind()) {
    case Argument::Kind::number:
      return Number{argument.number()};
    case Argument::Kind::ints:
      return make_list(argument.ints());
    case Argument::Kind::dtype:
      return argument.dtype();
    case Argument::Kind::device:
      return argument.device();
    case Argument::Kind::memory_format:
      return argument.memory_format();
    case Argument::Kind::text:
      return std::string(argument.text());
    case Argument::Kind::tensors:
      fail<TypeError>("a list of tensors is not supported here; pass each tensor apart");
    default:
      return {};
  }
}

}  // namespace ridgeline::ir
