#include "ir/input_names.h"

#include "core/fail.h"
#include "core/nearest.h"

namespace ridgeline::ir {
namespace {

std::string_view without_sign(std::string_view name) {
  return name.substr(name.starts_with('%') ? 1 : 0);
}

std::string_view stem_of(const Input& input) {
  const std::string_view name = without_sign(input.name);
  return input.name.starts_with('%') ? name.substr(0, name.rfind('.')) : name;
}

}  // namespace

std::string short_name(std::span<const Input> inputs, std::size_t position) {
  const std::string_view stem = stem_of(inputs[position]);
  return std::string(
      std::ranges::count(inputs, stem, stem_of) == 1 ? stem : without_sign(inputs[position].name));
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

}  // namespace ridgeline::ir
