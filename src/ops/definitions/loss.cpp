// The losses that are single nodes in TorchScript. They are internal, since the functions of the
// same names in torch.nn.functional take other arguments.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

/// `Function` takes the distance from the target, and the overload's last argument.
template <Element (*Function)(Element, Element)>
Value loss(Call& call) {
  const std::int64_t reduction = call.integer("reduction");
  if (reduction < 0 || reduction > 2)
    fail<ValueError>("reduction is {}, but must be 0 (none), 1 (mean) or 2 (sum)", reduction);
  Pointwise op(call, only_floats);
  const Element input = op.operand("input");
  const Element distance = abs(input - op.operand("target"));
  Value losses = op.finish(Function(distance, op.unrounded(call.arguments().back())));
  return reduction == 0 ? losses : call.invoke(reduction == 1 ? "mean" : "sum", {losses});
}

Element absolute(Element distance, Element /*unused*/) { return distance; }
Element squared(Element distance, Element /*unused*/) { return distance * distance; }

Element huber(Element distance, Element delta) {
  return select(distance < delta, 0.5 * distance * distance, delta * (distance - 0.5 * delta));
}

Element smooth_l1(Element distance, Element beta) {
  return select(distance < beta, 0.5 * distance * distance / beta, distance - 0.5 * beta);
}

}  // namespace

extern const Definitions loss_operators = {
    {"l1_loss(Tensor input, Tensor target, Int reduction=1)", "", is_internal, loss<absolute>},
    {"mse_loss(Tensor input, Tensor target, Int reduction=1)", "", is_internal, loss<squared>},
    {"huber_loss(Tensor input, Tensor target, Int reduction=1, Number delta=1.0)", "", is_internal,
     loss<huber>},
    {"smooth_l1_loss(Tensor input, Tensor target, Int reduction=1, Number beta=1.0)", "",
     is_internal, loss<smooth_l1>},
};

}  // namespace ridgeline::ops
