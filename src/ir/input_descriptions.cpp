#include "ir/input_descriptions.h"

#include <boost/algorithm/string.hpp>

#include "core/fail.h"
#include "core/nearest.h"
#include "core/parse.h"

namespace ridgeline::ir {
namespace {

std::string_view without_sign(std::string_view name) {
  return name.substr(name.starts_with('%') ? 1 : 0);
}

std::string_view stem_of(const Input& input) {
  const std::string_view name = without_sign(input.name);
  return input.name.starts_with('%') ? name.substr(0, name.rfind('.')) : name;
}

std::size_t find_input(std::span<const Input> inputs, std::string_view name) {
  if (inputs.empty()) fail<ValueError>("the graph has no input");
  name = without_sign(name);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (names.emplace_back(short_name(inputs, i)) == name || without_sign(inputs[i].name) == name)
      return i;
  }
  fail<ValueError>("no such input; {}", core::suggest(name, names));
}

std::string trimmed(std::string_view text) { return boost::trim_copy(std::string(text)); }

/// A comma may follow the last, as in Python.
std::vector<std::string> items_of(std::string_view list) {
  if (!list.starts_with('[') || !list.ends_with(']'))
    fail<ValueError>("expected a list such as [64,32], not \"{}\"", list);
  std::vector<std::string> items;
  boost::split(items, list.substr(1, list.size() - 2), boost::is_any_of(","));
  for (std::string& item : items) boost::trim(item);
  if (items.back().empty()) items.pop_back();
  return items;
}

}  // namespace

std::string short_name(std::span<const Input> inputs, std::size_t position) {
  const std::string_view stem = stem_of(inputs[position]);
  return std::string(
      std::ranges::count(inputs, stem, stem_of) == 1 ? stem : without_sign(inputs[position].name));
}

Description read_description(std::string_view text, std::span<const Input> inputs) {
  // A list may have equals signs of its own, and a name may have brackets: `xs[0]=[n=1..8]`.
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    depth += int{text[i] == '['} - int{text[i] == ']'};
    if (text[i] == '=' && depth == 0)
      return {find_input(inputs, trimmed(text.substr(0, i))), trimmed(text.substr(i + 1))};
  }
  return {std::nullopt, trimmed(text)};
}

std::optional<TensorDescription> read_tensor_description(std::string_view value,
                                                         const Input& declared) {
  const std::size_t bracket = value.find('[');
  if (bracket == std::string_view::npos) return std::nullopt;
  const std::size_t colon = std::min(value.find(':', bracket), value.size());
  const std::string dtype = trimmed(value.substr(0, bracket));
  TensorDescription tensor{
      dtype.empty() ? declared.type.dtype.value_or(DType::float32) : parse_dtype(dtype),
      items_of(trimmed(value.substr(bracket, colon - bracket)))};
  if (colon == value.size()) return tensor;
  tensor.strides.emplace();
  for (const std::string& item : items_of(trimmed(value.substr(colon + 1)))) {
    const std::optional<std::int64_t> stride = core::parse<std::int64_t>(item);
    if (!stride) fail<ValueError>("the stride \"{}\" is not an integer", item);
    tensor.strides->push_back(*stride);
  }
  if (tensor.strides->size() != tensor.sizes.size()) fail<ValueError>("each size needs one stride");
  return tensor;
}

}  // namespace ridgeline::ir
