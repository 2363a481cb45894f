// The losses over classes: `nll_loss`, `cross_entropy`, and the gradient of the first.

#include "ops/definitions/prelude.h"
#include "ops/indexed.h"

namespace ridgeline::ops {
namespace {

/// In the order of ATen's numbers for them.
enum class Total : std::uint8_t { none, mean, sum };

/// From ATen's number, or from the text and the two older flags of `torch.nn.functional`.
Total total_of(Call& call) {
  if (call.has("size_average") || call.has("reduce")) {
    if (!call.flag("reduce", true)) return Total::none;
    return call.flag("size_average", true) ? Total::mean : Total::sum;
  }
  if (call["reduction"].kind() == kinds::text)
    return static_cast<Total>(call.choice("reduction", {"none", "mean", "sum"}));
  const std::int64_t number = call.integer("reduction");
  if (number < 0 || number > 2)
    fail<ValueError>("reduction is {}, but must be 0 (none), 1 (mean) or 2 (sum)", number);
  return static_cast<Total>(number);
}

/// A target of probabilities multiplies the input, so it and the weights promote with it.
DType dtype_of_loss(const Call& call) {
  const DType input = promoted(call, call.tensor("input").dtype, only_floats);
  const DType target = call.tensor("target").dtype;
  if (!is_floating_point(target)) return input;
  const DType product = core::promote(input, target);
  return call.has("weight") ? core::promote(product, call.tensor("weight").dtype) : product;
}

/// What the losses share. A value for each sample has the input's rank, and size 1 along the
/// classes.
class Classes {
 public:
  explicit Classes(Call& call)
      : input(call.tensor("input")),
        dtype(dtype_of_loss(call)),
        wide(core::compute_dtype(dtype)),
        dim(input.layout.rank() > 1 ? 1 : 0),
        total(total_of(call)),
        call_(call) {
    if (input.layout.rank() == 0) fail<ValueError>("input needs a dimension for the classes");
    sample_sizes_ = input.layout.sizes;
    sample_sizes_.erase(sample_sizes_.begin() + dim);
    if (!call.has("weight")) return;
    require_shape(call.tensor("weight"), {count()}, "weight");
    weights = laid_along(call.tensor("weight"), dim, input.layout.rank());
  }

  std::int64_t count() const { return input.layout.sizes[dim]; }

  /// A tensor with an element for each sample, such as the target.
  TensorValue per_sample(const TensorValue& tensor, std::string_view name) const {
    const bool is_lone = sample_sizes_.empty() && tensor.layout.sizes == Dims{1};
    if (is_lone) return tensor;
    require_shape(tensor, sample_sizes_, name);
    return with_layout(tensor, core::unsqueeze(tensor.layout, dim));
  }

  template <class Function, class... Inputs>
  TensorValue for_samples(DType as, const Function& function, const Inputs&... inputs) const {
    return compute(
        call_, call_.allocate(core::contiguous_layout(along(input, dim).first.layout.sizes), as),
        as, function, inputs...);
  }

  struct Labels {
    TensorValue classes;  ///< 0 for a sample that is ignored
    TensorValue is_kept;
    Value weights;  ///< of each sample's class
  };

  Labels labels() const {
    const TensorValue target = per_sample(call_.tensor("target"), "target");
    if (target.dtype != DType::int64 && target.dtype != DType::uint8)
      fail<TypeError>("target must be int64, but is {}", name(target.dtype));
    const TensorValue is_kept = for_samples(
        DType::int64, [](Element it, Element ignored) { return !equal(it, ignored); }, target,
        call_["ignore_index"]);
    const TensorValue classes =
        checked_indices(call_, for_samples(DType::int64, std::multiplies<>(), target, is_kept),
                        count(), Negative::refused);
    return {classes, is_kept,
            weights.is_tensor()
                ? gather(call_, along(weights.tensor(), dim), classes, is_kept.layout)
                : weights};
  }

  /// `values` where a sample is kept, and 0 elsewhere, even in place of a NaN.
  TensorValue if_kept(const Labels& labels, const Value& values) const {
    return for_samples(
        wide, [](Element is_kept, Element it) { return select(is_kept > 0, it, 0); },
        labels.is_kept, values);
  }

  /// The samples' losses, their sum, or that over `divisor`, as the call asks.
  TensorValue totalled(const TensorValue& losses, const Value& divisor) const {
    if (total == Total::none) return losses;
    return compute(call_, call_.allocate({}, wide), wide, std::divides<>(),
                   call_.invoke("sum", {losses}), total == Total::mean ? divisor : Number{1});
  }

  /// The operator's result from that.
  TensorValue finish(const TensorValue& loss) const {
    return with_layout(call_.copy(loss, core::contiguous_layout(loss.layout.sizes), dtype),
                       core::contiguous_layout(total == Total::none ? sample_sizes_ : Dims{}));
  }

  /// Minus the sum over the classes of `values` times their weights, times `factors`.
  TensorValue weighted_sums(const TensorValue& values, const Value& factors) const {
    const auto term = [](Element it, Element weight, Element factor) {
      return -(it * factor * weight);
    };
    const TensorValue terms =
        compute(call_, call_.allocate(layout_like(values.layout, MemoryFormat::preserve), wide),
                wide, term, values, weights, factors);
    return call_.invoke("sum", {terms, Number{dim}, Number{true}}).tensor();
  }

  TensorValue input;
  DType dtype;  ///< of the loss
  DType wide;
  std::int64_t dim;
  Total total;
  Value weights = Number{1};

 private:
  Call& call_;
  Dims sample_sizes_;
};

/// Each sample's loss, and the sum of their weights.
std::pair<TensorValue, Value> negative_logs(Call& call, const Classes& classes,
                                            const Classes::Labels& labels,
                                            const TensorValue& logs) {
  const TensorValue picked =
      gather(call, along(logs, classes.dim), labels.classes, labels.is_kept.layout);
  const auto loss = [](Element log, Element weight) { return -(log * weight); };
  return {classes.if_kept(labels, classes.for_samples(classes.wide, loss, picked, labels.weights)),
          call.invoke("sum", {classes.if_kept(labels, labels.weights)})};
}

Value nll_loss_and_weight(Call& call) {
  const Classes classes(call);
  const auto [losses, weight] = negative_logs(call, classes, classes.labels(), classes.input);
  const bool has_weight = classes.total != Total::none || classes.dim == 0;
  return make_list({classes.finish(classes.totalled(losses, weight)),
                    call.copy(has_weight ? weight : Number{0}, {}, classes.input.dtype)});
}

Value nll_loss(Call& call) { return nll_loss_and_weight(call).items().front(); }

Value nll_loss_backward(Call& call) {
  const Classes classes(call);
  const Classes::Labels labels = classes.labels();
  const TensorValue& given = call.tensor("grad_output");
  const TensorValue gradient =
      classes.total == Total::none
          ? classes.per_sample(given, "grad_output")
          : reshaped(call, given, core::resolve_sizes(given.layout.sizes, {}));
  require_shape(call.tensor("total_weight"), {}, "total_weight");
  const auto share = [](Element it, Element weight, Element divisor) {
    return -(it / divisor) * weight;
  };
  const TensorValue shares = classes.if_kept(
      labels, classes.for_samples(classes.wide, share, gradient, labels.weights,
                                  classes.total == Total::mean ? call["total_weight"] : Number{1}));
  TensorValue result =
      call.allocate(core::contiguous_layout(classes.input.layout.sizes), classes.input.dtype);
  StatementBuilder statement = call.loop(result.layout.sizes);
  // Classes are compared in lanes as narrow as the gradient's, where they fit.
  const DType narrow = classes.count() <= INT32_MAX ? DType::int32 : DType::int64;
  const Element label = statement.read(labels.classes, narrow);
  const Element is_target = equal(label, statement.index_along(classes.dim).to(narrow));
  statement.write(result, select(is_target, statement.read(shares, classes.wide), 0));
  return result;
}

Value cross_entropy(Call& call) {
  const Classes classes(call);
  if (!call.holds("label_smoothing", Operation::greater_equal, 0) ||
      !call.holds("label_smoothing", Operation::less_equal, 1)) {
    fail<ValueError>("label_smoothing is {}, but must be between 0 and 1",
                     to_string(call.number("label_smoothing").value));
  }
  const bool smooths = call.classify(Operation::to_bool, "label_smoothing").to_bool();
  const Number count{static_cast<double>(classes.count())};
  const TensorValue logs =
      call.invoke("log_softmax", {classes.input, Number{classes.dim}, classes.wide}).tensor();
  const auto mix = [](Element own, Element even, Element smoothing, Element among) {
    return own * (1 - smoothing) + even * (smoothing / among);
  };

  const TensorValue& target = call.tensor("target");
  if (is_floating_point(target.dtype)) {
    require_shape(target, classes.input.layout.sizes, "a target of probabilities");
    if (call.integer("ignore_index") >= 0)
      fail<ValueError>("ignore_index is for a target of classes");
    const TensorValue shares =
        !smooths ? target
                 : compute(call, call.allocate(logs.layout, classes.wide), classes.wide, mix,
                           target, Number{1}, call["label_smoothing"], count);
    const TensorValue losses = classes.weighted_sums(logs, shares);
    return classes.finish(classes.totalled(losses, Number{core::numel(losses.layout.sizes)}));
  }
  const Classes::Labels labels = classes.labels();
  const auto [losses, weight] = negative_logs(call, classes, labels, logs);
  const TensorValue own = classes.totalled(losses, weight);
  if (!smooths) return classes.finish(own);
  // Each part is divided before they are mixed, so that a total weight of 0 gives NaN.
  const TensorValue even =
      classes.totalled(classes.if_kept(labels, classes.weighted_sums(logs, Number{1})), weight);
  return classes.finish(compute(call, call.allocate(own.layout, classes.wide), classes.wide, mix,
                                own, even, call["label_smoothing"], count));
}

}  // namespace

#define FUNCTIONAL                                                                  \
  "Tensor input, Tensor target, Tensor? weight=None, Bool? size_average=None, Int " \
  "ignore_index=-100, Bool? reduce=None, Text reduction='mean'"
#define ATEN "Tensor input, Tensor target, Tensor? weight, Int reduction, Int ignore_index"

extern const Definitions classification_operators = {
    {"nll_loss(" FUNCTIONAL ")", "minus the input at each target's class, averaged by default", 0,
     nll_loss},
    {"cross_entropy(" FUNCTIONAL ", Number label_smoothing=0.0)",
     "nll_loss of log_softmax, for classes or probabilities", 0, cross_entropy},
    {"nll_loss_nd|nll_loss|nll_loss2d(" ATEN ")", "", is_internal, nll_loss},
    {"cross_entropy_loss(" ATEN ", Number label_smoothing)", "", is_internal, cross_entropy},
    {"nll_loss_forward|nll_loss2d_forward(" ATEN ")", "", is_internal | returns_pair,
     nll_loss_and_weight},
    {"nll_loss_backward|nll_loss2d_backward(Tensor grad_output, " ATEN ", Tensor total_weight)", "",
     is_internal, nll_loss_backward},
};

}  // namespace ridgeline::ops
