// Rows for what TorchScript does around tensors: lists, sizes, and checks on numbers.

#include <functional>

#include "core/fail.h"
#include "core/promotion.h"
#include "core/tensor_impl.h"
#include "graph/pointwise.h"

namespace ridgeline::graph {
namespace {

using core::fail;

Value construct(Call& call) {
  return make_list(std::vector<Value>(call.arguments().begin(), call.arguments().end()));
}

Value identity(Call& call) { return call[0]; }

Value item(Call& call) {
  const std::vector<Value>& items = call[0].items();
  const std::int64_t index = call.integer(1);
  if (index < -std::ssize(items) || index >= std::ssize(items)) {
    fail<IndexError>("index {} is out of range for a list of {}", index, items.size());
  }
  return items[index < 0 ? index + std::ssize(items) : index];
}

Value size(Call& call) {
  const Layout& layout = call.tensor(0).layout;
  if (call[1].is_none()) return make_list(layout.sizes);
  return Number{layout.sizes[core::existing_dim(call.integer(1), layout.rank())]};
}

Value dim(Call& call) { return Number{call.tensor(0).layout.rank()}; }
Value numel(Call& call) { return Number{core::numel(call.tensor(0).layout.sizes)}; }
Value dtype(Call& call) { return call.tensor(0).dtype; }
Value device(Call& /*call*/) { return Device{}; }

Value length(Call& call) {
  const Layout& layout = call.tensor(0).layout;
  return Number{layout.sizes[core::existing_dim(0, layout.rank())]};
}

/// What a script makes of the number in `x[0] = 1.5`.
Value tensor(Call& call) {
  if (!call[2].is_none()) core::check_available(std::get<Device>(call[2]));
  const Number value = call.number(0);
  const DType dtype = call.dtype(1, core::default_dtype(value.value.kind()));
  return call.copy(is_floating_point(dtype) ? value : checked_for(call, value, dtype), {}, dtype);
}

Value to_tensor(Call& call) {
  const Scalar::Kind kind = call.number(0).value.kind();
  return call.number_to_tensor(
      call.number(0), kind == Scalar::Kind::floating ? DType::float64 : core::default_dtype(kind));
}

template <auto Convert>
Value convert_number(Call& call) {
  const auto convert = [](Scalar a, Scalar, DType) { return Scalar(std::invoke(Convert, a)); };
  return call.numbers().apply(convert, call.number(0));
}

template <class Comparison>
Value compare_numbers(Call& call) {
  const auto compare = [](Scalar a, Scalar b, DType) -> Scalar {
    return a.is_floating_point() || b.is_floating_point()
               ? Comparison()(a.to_double(), b.to_double())
               : Comparison()(a.to_int(), b.to_int());
  };
  return call.numbers().apply(compare, call.number(0), call.number(1));
}

Value logical_not(Call& call) { return Number{!call.flag(0)}; }

Value format(Call& call) {
  constexpr std::size_t max_length = 1 << 12;
  std::string text = std::get<std::string>(call[0]);
  std::size_t at = 0;
  for (const Value& value : call.arguments().subspan(1)) {
    at = text.find("{}", at);
    if (at == std::string::npos || text.size() > max_length) break;
    const bool is_number = (value.kind() & kinds::number) != 0;
    const std::string shown =
        is_number ? to_string(call.numbers().pin(value.number())) : describe(value.kind());
    text.replace(at, 2, shown);
    at += shown.size();
  }
  return text;
}

Value raise(Call& call) { fail<ValueError>("{}", std::get<std::string>(call[0])); }

}  // namespace

std::vector<Row> script_rows() {
  return {
      {"prim::ListConstruct|prim::TupleConstruct(...)", "", script_only, construct},
      {"prim::ListUnpack|prim::TupleUnpack(List items)", "", script_only | unpacks, identity},
      {"__getitem__|prim::TupleIndex(List items, Int index)", "", script_only, item},
      {"detach|alias|cpu(Tensor input)", "", script_only, identity},
      {"size(Tensor input, Int? dim=None)", "", script_only, size},
      {"dim(Tensor input)", "", script_only, dim},
      {"numel(Tensor input)", "", script_only, numel},
      {"len(Tensor input)", "", script_only, length},
      {"prim::dtype(Tensor input)", "", script_only, dtype},
      {"prim::device(Tensor input)", "", script_only, device},
      {"tensor(Number value, DType? dtype, Device? device, Bool requires_grad)", "", script_only,
       tensor},
      {"ScalarImplicit(Number value)", "", script_only, identity},
      {"prim::NumToTensor(Number value)", "", script_only, to_tensor},
      {"Int|IntImplicit(Number value)", "", script_only, convert_number<&Scalar::to_int>},
      {"Float|FloatImplicit(Number value)", "", script_only, convert_number<&Scalar::to_double>},
      {"Bool(Number value)", "", script_only, convert_number<&Scalar::to_bool>},
      {"lt(Number a, Number b)", "", script_only, compare_numbers<std::less<>>},
      {"le(Number a, Number b)", "", script_only, compare_numbers<std::less_equal<>>},
      {"gt(Number a, Number b)", "", script_only, compare_numbers<std::greater<>>},
      {"ge(Number a, Number b)", "", script_only, compare_numbers<std::greater_equal<>>},
      {"eq(Number a, Number b)", "", script_only, compare_numbers<std::equal_to<>>},
      {"ne(Number a, Number b)", "", script_only, compare_numbers<std::not_equal_to<>>},
      {"__not__(Bool value)", "", script_only, logical_not},
      {"format(Text text, ...)", "", script_only, format},
      {"prim::RaiseException(Text message, ...)", "", script_only, raise},
  };
}

}  // namespace ridgeline::graph
