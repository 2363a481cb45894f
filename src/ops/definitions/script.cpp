// What TorchScript does around tensors: lists, sizes, and checks on numbers.

#include "ops/definitions/prelude.h"

namespace ridgeline::ops {
namespace {

Value construct(Call& call) {
  return make_list(std::vector<Value>(call.arguments().begin(), call.arguments().end()));
}

Value identity(Call& call) { return call.arguments().front(); }

Value item(Call& call) {
  const std::vector<Value>& items = call["items"].items();
  const std::int64_t index = call.integer("index");
  if (index < -std::ssize(items) || index >= std::ssize(items)) {
    fail<IndexError>("index {} is out of range for a list of {}", index, items.size());
  }
  return items[index < 0 ? index + std::ssize(items) : index];
}

Value size(Call& call) {
  const Layout& layout = call.tensor("input").layout;
  if (call["dim"].is_none()) return make_list(layout.sizes);
  return Number{layout.sizes[core::existing_dim(call.integer("dim"), layout.rank())]};
}

Value dim(Call& call) { return Number{call.tensor("input").layout.rank()}; }
Value numel(Call& call) { return Number{core::numel(call.tensor("input").layout.sizes)}; }
Value dtype(Call& call) { return Number{detail::facts(call.tensor("input").dtype).torch_code}; }
Value strided(Call& /*call*/) { return Number{0}; }
Value device_type(Call& call) {
  return std::string(std::get<Device>(call["device"]).type == DeviceType::cpu ? "cpu" : "cuda");
}
Value device(Call& call) { return call.device(); }

Value length(Call& call) {
  const Layout& layout = call.tensor("input").layout;
  return Number{layout.sizes[core::existing_dim(0, layout.rank())]};
}

Value list_length(Call& call) { return Number{call["items"].items().size()}; }
Value is_real(Call& call) { return Number{is_floating_point(call.tensor("input").dtype)}; }
Value nothing(Call& /*call*/) { return {}; }

Value join_lists(Call& call) {
  std::vector<Value> items = call["items"].items();
  items.insert(items.end(), call["more"].items().begin(), call["more"].items().end());
  if (std::ssize(items) > ir::max_outputs)
    fail<ValueError>("a list has more than {} items", ir::max_outputs);
  return make_list(std::move(items));
}

Value slice_list(Call& call) {
  const std::vector<Value>& items = call["items"].items();
  const Layout chosen = core::slice({{std::ssize(items)}, {1}}, 0, call.optional_integer("start"),
                                    call.optional_integer("end"), call.integer("step"));
  std::vector<Value> result;
  result.reserve(chosen.sizes[0]);
  for (std::int64_t i = 0; i < chosen.sizes[0]; ++i)
    result.push_back(items[chosen.offset + i * chosen.strides[0]]);
  return make_list(std::move(result));
}

/// Sizes are compared through the number program, so that it sees all that is asked of them.
bool are_equal(Call& call, std::int64_t a, std::int64_t b) {
  return call.numbers().holds(Operation::equal, {a}, {b});
}

/// Scripts ask `is` about None, and `==` about text and sizes.
template <bool Same>
Value compare(Call& call) {
  if (call["a"].kind() != call["b"].kind()) return Number{!Same};
  if (call["a"].kind() == kinds::list) {
    const auto equal = std::bind_front(are_equal, std::ref(call));
    return Number{std::ranges::equal(call.ints("a"), call.ints("b"), equal) == Same};
  }
  if (call["a"].kind() == kinds::text) return Number{(call.text("a") == call.text("b")) == Same};
  if (!call["a"].is_none())
    fail<TypeError>("can only compare {} with None", describe(call["a"].kind()));
  return Number{Same};
}

Value contains(Call& call) {
  const bool is_text = call["value"].kind() == kinds::text;
  if (!is_text) {
    const auto is_it = std::bind_front(are_equal, std::ref(call), call.integer("value"));
    return Number{std::ranges::any_of(call.ints("items"), is_it)};
  }
  return Number{std::ranges::any_of(call["items"].items(), [&](const Value& item) {
    return item.kind() == kinds::text && std::get<std::string>(item) == call.text("value");
  })};
}

Value to_tensor(Call& call) {
  const Scalar::Kind kind = call.number("value").value.kind();
  return call.number_to_tensor(call.number("value"), kind == Scalar::Kind::floating
                                                         ? DType::float64
                                                         : core::default_dtype(kind));
}

template <Operation Conversion>
Value convert_number(Call& call) {
  return call.numbers().apply(Conversion, call.number("value"));
}

Value logical_not(Call& call) { return Number{!call.flag("value")}; }

Value format(Call& call) {
  constexpr std::size_t max_length = 1 << 12;
  std::string text = call.text("text");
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

/// PyTorch's `set_default_dtype`, for the nodes that follow.
Value set_default_dtype(Call& call) {
  const DType dtype = call.dtype("dtype", DType::float32);
  if (!is_floating_point(dtype)) fail<TypeError>("needs a floating dtype, not {}", name(dtype));
  call.set_default_float(dtype);
  return {};
}

Value raise(Call& call) { fail<ValueError>("{}", call.text("message")); }

}  // namespace

extern const Definitions script_operators = {
    {"prim::ListConstruct|prim::TupleConstruct(...)", "", is_internal, construct},
    {"prim::ListUnpack|prim::TupleUnpack(List items)", "", is_internal | unpacks, identity},
    {"__getitem__|prim::TupleIndex(List items, Int index)", "", is_internal, item},
    {"alias|cpu(Tensor input)", "", is_internal, identity},
    {"detach|prim::data(Tensor input)", "", is_internal, identity},
    {"size(Tensor input, Int? dim=None)", "", is_internal, size},
    {"dim(Tensor input)", "", is_internal, dim},
    {"numel(Tensor input)", "", is_internal, numel},
    {"len(Tensor input)", "", is_internal, length},
    {"prim::dtype(Tensor input)", "", is_internal, dtype},
    {"prim::device(Tensor input)", "", is_internal, device},
    {"prim::layout(Tensor input)", "", is_internal, strided},
    {"prim::type(Device device)", "", is_internal, device_type},
    {"is_floating_point(Tensor input)", "", is_internal, is_real},
    {"len(List items)", "", is_internal, list_length},
    {"add(List items, List more)", "", is_internal, join_lists},
    {"slice(List items, Int? start, Int? end, Int step)", "", is_internal, slice_list},
    {"list|prim::unchecked_cast|prim::unchecked_unwrap_optional(Any value)", "", is_internal,
     identity},
    {"warn(Text message, ...)", "", is_internal, nothing},
    {"ScalarImplicit(Number value)", "", is_internal, identity},
    {"prim::NumToTensor(Number value)", "", is_internal, to_tensor},
    {"Int|IntImplicit(Number value)", "", is_internal, convert_number<Operation::to_int>},
    {"Float|FloatImplicit(Number value)", "", is_internal, convert_number<Operation::to_float>},
    {"Bool(Number value)", "", is_internal, convert_number<Operation::to_bool>},
    {"__is__(Any a, Any b)", "", is_internal, compare<true>},
    {"__isnot__(Any a, Any b)", "", is_internal, compare<false>},
    {"eq(Text a, Text b)", "", is_internal, compare<true>},
    {"ne(Text a, Text b)", "", is_internal, compare<false>},
    {"eq(Ints a, Ints b)", "", is_internal, compare<true>},
    {"ne(Ints a, Ints b)", "", is_internal, compare<false>},
    {"__contains__(List items, Text value)", "", is_internal, contains},
    {"__contains__(Ints items, Int value)", "", is_internal, contains},
    {"__not__(Bool value)", "", is_internal, logical_not},
    {"format(Text text, ...)", "", is_internal, format},
    {"prim::SetDefaultDType(DType dtype)", "", is_internal, set_default_dtype},
    {"prim::RaiseException(Text message, ...)", "", is_internal, raise},
};

}  // namespace ridgeline::ops
