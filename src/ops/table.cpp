#include "ops/table.h"

#include "ridgeline/detail/lazy.h"

namespace ridgeline::ops {

extern const Definitions activation_operators, arithmetic_operators, bitwise_operators,
    comparison_operators, copy_operators, division_operators, dropout_operators, fill_operators,
    join_operators, loss_operators, math_operators, normalisation_operators, reduction_operators,
    selection_operators, split_operators, view_operators, script_operators, tracer_operators,
    numpy_operators, classification_operators, gather_operators, padding_operators,
    pooling_operators, random_operators, scan_operators, scatter_operators, upsampling_operators,
    slicing_operators;

namespace {

bool names_in_place_form(std::string_view name, std::string_view spelling) {
  if (name.size() != spelling.size() + 1) return false;
  if (spelling.starts_with("__"))
    return name.starts_with("__i") && name.ends_with(spelling.substr(2));
  return name.ends_with('_') && name.starts_with(spelling);
}

}  // namespace

std::span<const Operator> operators() {
  return detail::lazy([] {
    std::vector<Operator> all;
    for (const auto part : {activation_operators,     arithmetic_operators, bitwise_operators,
                            comparison_operators,     copy_operators,       division_operators,
                            dropout_operators,        fill_operators,       join_operators,
                            loss_operators,           math_operators,       normalisation_operators,
                            reduction_operators,      selection_operators,  split_operators,
                            view_operators,           slicing_operators,    script_operators,
                            tracer_operators,         gather_operators,     scatter_operators,
                            classification_operators, padding_operators,    pooling_operators,
                            upsampling_operators,     scan_operators,       random_operators,
                            numpy_operators}) {
      for (const auto& [signature, summary, traits, lower, on_numbers] : part) {
        all.push_back(
            {ir::parse_schema(signature, summary, traits), lower, on_numbers, all.size()});
      }
    }
    return all;
  });
}

std::vector<Overload> overloads_named(std::string_view name) {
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

}  // namespace ridgeline::ops
