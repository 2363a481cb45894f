#include "embed/case_writer.h"

#include <numeric>

namespace ridgeline::embed {

CaseWriter::CaseWriter(const Lowerer& lowerer, const Probes& probes)
    : lowerer_(lowerer), probes_(probes) {
  find_phases();
  bind_numbers();
  const ir::Program& program = probes.program();
  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    std::vector<Monomial>& shape = output_shapes_.emplace_back();
    for (std::size_t d = 0; d < program.outputs[i].layout.sizes.size(); ++d)
      shape.push_back(probes.fit([&](const auto& it) { return it.outputs[i].layout.sizes[d]; }));
  }
}

/// One phase fuses the most. But results may have different rows, as queries and keys do that
/// differ in their heads.
void CaseWriter::find_phases() {
  Slice all(probes_.program().statements.size());
  std::iota(all.begin(), all.end(), 0);
  try {
    if (!all.empty()) phases_.emplace_back(lowerer_.graph, probes_, all);
  } catch (const NotRows&) {
    for (const Slice& slice : independent_slices(probes_.program()))
      phases_.emplace_back(lowerer_.graph, probes_, slice);
  }
}

void CaseWriter::bind_numbers() {
  const ir::Program& program = probes_.program();
  const Signature& signature = lowerer_.signature;
  varies_.resize(program.numbers.initial_values().size(), false);
  const auto bind = [&](Word number, std::int32_t slot) {
    bindings_.push_back({number, slot});
    varies_[slot] = true;
  };
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    if (!std::holds_alternative<NumberInput>(signature.inputs[i].value)) continue;
    for (const std::int32_t slot : program.numbers.slots_of_argument(i))
      bind(signature.count<NumberInput>(i), slot);
  }
  if (program.generator_draws > 0) {
    const Word seed = signature.count<NumberInput>();
    bind(seed, ir::NumberProgram::seed_slot);
    bind(seed + 1, ir::NumberProgram::offset_slot);
  }
  for (const numbers::Step& step : program.numbers.steps()) {
    if (!varies_[step.a] && !varies_[step.b]) continue;
    steps_.push_back(step);
    if (step.result != numbers::Step::guard) varies_[step.result] = true;
  }
}

CaseRecords CaseWriter::write(const Planning& planning, WorkspaceLayout& workspace) const {
  CaseDraft draft;
  for (const Rows& rows : phases_)
    PhaseWriter{lowerer_, probes_.program(), rows, varies_, planning}.write(draft, workspace);

  const auto has_slot = [](const Source& it) { return it.slot != Source::no_slot; };
  std::vector<Number> slots;
  if (!bindings_.empty() || std::ranges::any_of(draft.sources, has_slot)) {
    for (const Scalar it : probes_.program().numbers.initial_values()) {
      const Word bits = it.is_floating_point() ? std::bit_cast<Word>(it.to_double()) : it.to_int();
      slots.push_back({bits, static_cast<Word>(it.kind())});
    }
  }
  core::RecordWriter& out = draft.out;
  std::vector<List<Monomial>> shapes;
  shapes.reserve(output_shapes_.size());
  for (const std::vector<Monomial>& shape : output_shapes_) shapes.push_back(out.add(shape));
  const Case root{.slots = out.add(slots),
                  .bindings = out.add(bindings_),
                  .steps = out.add(steps_),
                  .sources = out.add(draft.sources),
                  .phases = out.add(draft.phases),
                  .most_rows = probes_.most_rows(),
                  .output_shapes = out.add(shapes)};
  draft.records[0] = std::move(out).finish(root);
  grow(workspace.case_record, lines_for<Word>(draft.records[0].size()));
  grow(workspace.slots, lines_for<Scalar>(slots.size()));
  grow(workspace.sources, lines_for<char>(draft.sources.size() * placed_source_bytes));
  return std::move(draft.records);
}

}  // namespace ridgeline::embed
