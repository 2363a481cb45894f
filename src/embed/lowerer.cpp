#include "embed/lowerer.h"

#include "core/fail.h"
#include "core/match.h"
#include "ops/lowering.h"
#include "passes/aliasing.h"
#include "runtime/stand_ins.h"

namespace ridgeline::embed {
namespace {

/// A call's arguments. Its tensors have layouts, but no memory.
class Arguments {
 public:
  Arguments(const Signature& signature, const Values& values) {
    tensors_.reserve(signature.inputs.size());
    auto number = values.numbers.begin();
    for (const Input& input : signature.inputs) {
      all_.push_back(core::match(
          input.value, [](std::monostate) { return Argument(); },
          [](Scalar it) { return Argument(it); }, [&](NumberInput) { return Argument(*number++); },
          [&](const TensorInput& it) { return Argument(add_tensor(it, values.sizes)); }));
    }
  }
  std::span<const Argument> all() const { return all_; }

 private:
  const Tensor& add_tensor(const TensorInput& input, Ints values) {
    Dims sizes;
    for (const auto& [fixed, varying] : input.dimensions)
      sizes.push_back(varying ? values[*varying] : fixed);
    return tensors_.emplace_back(runtime::stand_in(all_.size(), input.dtype, sizes, input.strides));
  }

  std::vector<Tensor> tensors_;
  std::vector<Argument> all_;
};

bool is_whole(const ir::TensorValue& view, const ir::Buffer& buffer) {
  return !buffer.shift && view.dtype == buffer.dtype && view.layout.offset == 0 &&
         core::numel(view.layout.sizes) == core::numel(buffer.layout.sizes);
}

/// Reaches views of one tensor that overlap through one buffer, and guards their distance.
void merge_aliases(const Lowerer& lowerer, ir::Program& program) {
  const auto shift_of = [&](std::int32_t buffer) {
    const std::optional<ir::Shift>& shift = program.buffers[buffer].shift;
    return shift ? shift->bytes : ir::Number{0};
  };
  const passes::AliasGuards guards =
      passes::merge_aliases(program, [&](ir::Origin it) { return lowerer.address_of(it); });
  for (const passes::Alias& it : guards.aliases)
    program.numbers.pin(
        program.numbers.apply(ir::Operation::subtract, shift_of(it.buffer), shift_of(it.through)));
}

}  // namespace

Lowered Lowerer::lower(const Values& values, const Outputs* outputs) const {
  const Arguments arguments(signature, values);
  ops::Lowering lowering(graph, arguments.all());
  std::vector<ir::Folded> folded;
  lowering.numbers().log_folding(&folded);
  ir::Program program = std::move(lowering).finish();
  program.numbers.log_folding(nullptr);
  for (const ir::Buffer& buffer : program.buffers) {
    if (buffer.device != Device{})
      fail<ValueError>("it has a tensor on {}, but must run on the CPU", name(buffer.device));
    if (buffer.written && std::holds_alternative<ir::FromCaptured>(buffer.origin))
      fail<ValueError>("it writes to a tensor that it captures; make that an input");
  }
  if (outputs != nullptr) outputs->arrange(program);
  merge_aliases(*this, program);
  return {std::move(program), std::move(folded)};
}

bool Lowerer::can_lower(const Values& values) const {
  return core::succeeds([&] { lower(values); });
}

std::optional<ir::NumberSlots> Lowerer::slots_for(const ir::Program& program,
                                                  const Values& values) const {
  ir::NumberSlots slots = program.numbers.initial_values();
  if (!program.numbers.run(Arguments(signature, values).all(), slots)) return std::nullopt;
  return slots;
}

const void* Lowerer::address_of(ir::Origin origin) const {
  const auto* const argument = std::get_if<ir::FromArgument>(&origin);
  return argument != nullptr ? runtime::stand_in_address(argument->position)
                             : graph.external(origin, {}).data();
}

Outputs::Outputs(const ir::Program& example) {
  for (const ir::TensorValue& output : example.outputs) {
    const ir::Buffer& buffer = example.buffers[output.buffer];
    // A view at a varying index is a buffer of its own, so the write may have been to another.
    const auto writes_to_it = [&](const ir::Buffer& it) {
      return it.written && (&it == &buffer || (it.shift && it.shift->whole == output.buffer));
    };
    is_in_place_.push_back(buffer.is_external() && is_whole(output, buffer) &&
                           output.layout.sizes == buffer.layout.sizes &&
                           output.layout.strides == buffer.layout.strides &&
                           std::ranges::any_of(example.buffers, writes_to_it));
    if (!is_in_place_.back()) dtypes_.push_back(output.dtype);
  }
}

void Outputs::arrange(ir::Program& program) const {
  if (program.outputs.size() != is_in_place_.size())
    fail<ValueError>("it has {} results, and not {}", program.outputs.size(), is_in_place_.size());
  std::vector<ir::TensorValue> kept;
  for (std::size_t i = 0; i < is_in_place_.size(); ++i) {
    if (is_in_place_[i]) continue;
    const ir::TensorValue output = program.outputs[i];
    if (output.dtype != dtypes_[kept.size()])
      fail<ValueError>("result {} is {}, and not {}", i, name(output.dtype),
                       name(dtypes_[kept.size()]));
    const ir::Buffer& buffer = program.buffers[output.buffer];
    if (!buffer.is_external() && is_whole(output, buffer) &&
        core::is_contiguous(output.layout.sizes, output.layout.strides) &&
        std::ranges::count(kept, output.buffer, &ir::TensorValue::buffer) == 0) {
      kept.push_back(output);
      continue;
    }
    const Layout layout = core::contiguous_layout(output.layout.sizes);
    program.buffers.push_back({ir::Allocated{}, output.dtype, layout});
    kept.push_back({static_cast<std::int32_t>(program.buffers.size() - 1), output.dtype, layout});
    ops::StatementBuilder copy(program, std::nullopt, layout.sizes);
    copy.write(kept.back(), copy.read(output, output.dtype));
  }
  program.outputs = std::move(kept);
}

}  // namespace ridgeline::embed
