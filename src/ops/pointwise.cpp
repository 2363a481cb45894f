#include "ops/pointwise.h"

#include "core/fail.h"
#include "core/plain.h"
#include "core/promotion.h"
#include "ops/result_layout.h"

namespace ridgeline::ops {
namespace {

Layout layout_for(std::span<const Value> operands, DType dtype, std::size_t conditions) {
  boost::container::small_vector<Layout, 3> layouts;
  for (const Value& operand : operands) {
    if (operand.is_none()) continue;
    if (!operand.is_tensor()) {
      layouts.emplace_back();
    } else if (const TensorValue& tensor = operand.tensor();
               tensor.dtype == dtype || layouts.size() < conditions) {
      layouts.push_back(tensor.layout);
    } else {
      // PyTorch converts such an operand first, and then follows the copy's strides.
      layouts.push_back(layout_like(tensor.layout, MemoryFormat::preserve));
    }
  }
  return pointwise_layout({layouts.data(), layouts.size()});
}

}  // namespace

DType promote_operands(const Call& call, std::span<const Value> operands, Promote rule) {
  using Rank = core::Promotion::Rank;
  core::Promotion promotion;
  for (const Value& operand : operands) {
    if (operand.is_tensor()) {
      const TensorValue& tensor = operand.tensor();
      promotion.add(tensor.layout.rank() > 0 ? Rank::tensor : Rank::zero_dim_tensor, tensor.dtype);
    } else if (!operand.is_none()) {
      promotion.add(Rank::number, call.default_dtype(operand.number().value.kind()));
    }
  }
  return promoted(call, promotion.result(), rule);
}

DType promoted(const Call& call, DType common, Promote rule) {
  const bool real = is_floating_point(common);
  const auto require = [&](bool holds, std::string_view wanted) {
    if (!holds) fail<TypeError>("needs {}, but was given {}", wanted, name(common));
  };
  if (rule == Promote::no_bool) require(common != DType::bool_, "an integer or floating dtype");
  if (rule == Promote::only_floats) require(real, "a floating dtype");
  if (rule == Promote::only_integers) require(!real && common != DType::bool_, "an integer dtype");
  if (rule == Promote::no_floats) require(!real, "an integer dtype or bool");
  return rule == Promote::to_float && !real ? call.default_float() : common;
}

Pointwise::Pointwise(Call& call, Promote rule, std::span<const Value> operands,
                     std::size_t conditions)
    : call_(call),
      dtype_(promote_operands(call, operands.subspan(conditions), rule)),
      layout_(layout_for(operands, dtype_, conditions)),
      statement_(call.loop(layout_.sizes)) {}

Element Pointwise::rounded(const Value& value) {
  return statement_.read(value, dtype_).to(core::compute_dtype(dtype_));
}

Element Pointwise::unrounded(const Value& value) {
  return statement_.read(value, core::compute_dtype(dtype_));
}

Element Pointwise::fitting(const Value& value) {
  return rounded(value.is_tensor() ? value : checked_for(call_, value.number(), dtype_));
}

Element Pointwise::second_factor() {
  const bool single =
      !call_["other"].is_tensor() || core::numel(call_.tensor("other").layout.sizes) == 1;
  return single ? unrounded(call_["other"]) : operand("other");
}

TensorValue Pointwise::finish(Element value) {
  TensorValue result =
      call_.allocate(layout_, value.dtype() == DType::bool_ ? DType::bool_ : dtype_);
  statement_.write(result, value);
  return result;
}

Number checked_for(Call& call, Number number, DType dtype) {
  core::check_fits(dtype, number.value);
  return call.numbers().apply(Operation::fitting, number, {}, dtype);
}

Value as_item_of(Call& call, const Value& value, DType dtype) {
  if (!value.is_tensor() || value.tensor().layout.rank() > 0 || value.tensor().dtype == dtype ||
      core::kind_of(dtype) != Scalar::Kind::integer || itemsize(dtype) == sizeof(std::int64_t))
    return value;
  const std::int64_t high = core::highest(dtype);
  // As in core::fits, a negative integer may wrap into an unsigned dtype.
  const std::int64_t low = core::is_signed(dtype)                    ? -high - 1
                           : is_floating_point(value.tensor().dtype) ? 0
                                                                     : -high;
  const auto check = [&](Element it) {
    return it.checked_index(low, high + 1, core::Fault::overflow);
  };
  return compute(call, call.allocate({}, DType::int64), DType::int64, check, value);
}

Value element_value(Call& call, std::string_view name, DType dtype) {
  if (call[name].is_tensor() || core::compute_dtype(dtype) != dtype) return call[name];
  return checked_for(call, call.number(name), dtype);
}

Value fill_value(Call& call, std::string_view name, DType dtype) {
  if (!call[name].is_tensor()) return checked_for(call, call.number(name), dtype);
  if (const Layout& layout = call.tensor(name).layout; layout.rank() != 0) {
    fail<ValueError>("the value must be a number or a 0-dim tensor, but has shape {}",
                     to_string(layout.sizes));
  }
  return call[name];
}

}  // namespace ridgeline::ops
