#include "graph/pointwise.h"

#include "core/plain.h"
#include "core/promotion.h"
#include "graph/result_layout.h"

namespace ridgeline::graph {
namespace {

DType promote_operands(std::span<const Value> operands, Promote rule) {
  using Rank = core::Promotion::Rank;
  core::Promotion promotion;
  for (const Value& operand : operands) {
    if (operand.is_tensor()) {
      const TensorValue& tensor = operand.tensor();
      promotion.add(tensor.layout.rank() > 0 ? Rank::tensor : Rank::zero_dim_tensor, tensor.dtype);
    } else {
      promotion.add(Rank::number, core::default_dtype(operand.number().value.kind()));
    }
  }
  const DType common = promotion.result();
  return rule == Promote::to_float && !is_floating_point(common) ? DType::float32 : common;
}

Layout layout_for(std::span<const Value> operands, DType dtype) {
  boost::container::small_vector<Layout, 3> layouts;
  for (const Value& operand : operands) {
    if (!operand.is_tensor()) {
      layouts.emplace_back();
    } else if (const TensorValue& tensor = operand.tensor(); tensor.dtype == dtype) {
      layouts.push_back(tensor.layout);
    } else {
      // PyTorch converts such an operand first, and then follows the copy's strides.
      layouts.push_back(layout_like(tensor.layout, MemoryFormat::preserve));
    }
  }
  return pointwise_layout({layouts.data(), layouts.size()});
}

}  // namespace

Pointwise::Pointwise(Call& call, std::size_t operand_count, Promote rule)
    : call_(call),
      dtype_(promote_operands(call.arguments().first(operand_count), rule)),
      layout_(layout_for(call.arguments().first(operand_count), dtype_)),
      statement_(call.loop(layout_.sizes)) {}

Element Pointwise::rounded(const Value& value) {
  return statement_.read(value, dtype_).to(core::compute_dtype(dtype_));
}

Element Pointwise::unrounded(const Value& value) {
  return statement_.read(value, core::compute_dtype(dtype_));
}

TensorValue Pointwise::finish(Element value) {
  TensorValue result = call_.allocate(layout_, dtype_);
  statement_.write(result, value);
  return result;
}

Number checked_for(Call& call, Number number, DType dtype) {
  const auto check = [](Scalar value, Scalar, DType type) {
    core::check_fits(type, value);
    return value;
  };
  return call.numbers().apply(check, number, {}, dtype);
}

}  // namespace ridgeline::graph
