#include "ops/table.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "ridgeline/lazy.h"

namespace ridgeline::ops {
namespace {

bool names_in_place_form(std::string_view name, std::string_view spelling) {
  if (name.size() != spelling.size() + 1) return false;
  if (spelling.starts_with("__"))
    return name.starts_with("__i") && name.ends_with(spelling.substr(2));
  return name.ends_with('_') && name.starts_with(spelling);
}

}  // namespace

std::span<const Operator> operators() {
  return core::lazy([] {
    std::vector<Operator> all;
    for (const auto rows :
         {activation_rows, arithmetic_rows, bitwise_rows, comparison_rows, copy_rows, division_rows,
          dropout_rows, fill_rows, join_rows, loss_rows, math_rows, normalisation_rows,
          reduction_rows, selection_rows, split_rows, view_rows, script_rows, tracer_rows}) {
      for (const Row& row : rows())
        all.push_back(
            {ir::parse_schema(row.signature, row.summary, row.traits), row.lower, row.on_numbers});
    }
    return all;
  });
}

std::vector<Overload> find_overloads(std::string_view name) {
  std::vector<Overload> found;
  for (const Operator& op : operators()) {
    for (const std::string_view spelling : op.names) {
      if (name == spelling || (spelling.starts_with("aten::") && name == spelling.substr(6)))
        found.push_back({&op, Form::plain});
      if (op.has(has_in_place) && names_in_place_form(name, spelling)) {
        found.push_back({&op, Form::in_place});
      }
    }
  }
  return found;
}

Overload find_operator(std::string_view name) {
  const std::vector<Overload> found = find_overloads(name);
  if (found.empty()) core::fail<ValueError>("{} is not an operator; see \"ridgeline ops\"", name);
  return found.front();
}

}  // namespace ridgeline::ops
