#include "embed/case_writer.h"

#include "backend/cpu/backend.h"
#include "core/convert.h"
#include "core/match.h"
#include "ir/queries.h"
#include "runtime/schedule.h"

namespace ridgeline::embed {
namespace {

template <class T>
Word lines_for(std::size_t count) {
  return core::round_up(static_cast<Word>(count * sizeof(T)), cpu::cache_line_bytes);
}

void grow(Word& bytes, Word needed) { bytes = std::max(bytes, needed); }

/// How many of the inputs before `end` are of that kind.
template <class Kind>
Word count_inputs(const Signature& signature, std::size_t end) {
  return std::ranges::count_if(std::span(signature.inputs).first(end), [](const Input& it) {
    return std::holds_alternative<Kind>(it.value);
  });
}

/// Gives intermediate values their places in a frame. One is reused after its last launch.
class FramePlanner {
 public:
  explicit FramePlanner(const runtime::Schedule& schedule) : buffers_(schedule.program.buffers) {
    for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
      for (const ir::Access& access : schedule.launches[i]->operands) {
        if (const std::optional<std::int32_t> buffer = ir::buffer_of(access))
          last_use_[*buffer] = i;
      }
    }
  }

  /// Where the buffer's first element lies, at the launch with that position.
  Word place(std::int32_t buffer, std::size_t launch) {
    if (const auto known = places_.find(buffer); known != places_.end()) return known->second;
    std::erase_if(taken_, [&](const auto& it) { return it.second.last_use < launch; });
    const ir::Buffer& it = buffers_[buffer];
    const Word bytes =
        lines_for<char>(core::extent(it.layout.sizes, it.layout.strides).end * itemsize(it.dtype));
    Word start = 0;
    for (const auto& [begin, other] : taken_) {
      if (start + bytes <= begin) break;
      start = other.end;
    }
    taken_[start] = {start + bytes, last_use_.at(buffer)};
    grow(bytes_, start + bytes);
    return places_[buffer] = start;
  }

  Word bytes() const { return bytes_; }

 private:
  struct Taken {
    Word end;
    std::size_t last_use;
  };

  const std::vector<ir::Buffer>& buffers_;
  std::map<std::int32_t, std::size_t> last_use_;
  std::map<std::int32_t, Word> places_;
  std::map<Word, Taken> taken_;
  Word bytes_ = 0;
};

}  // namespace

CaseWriter::CaseWriter(const Lowerer& lowerer, const Probes& probes)
    : lowerer_(lowerer), probes_(probes), rows_(lowerer.graph, probes) {
  const ir::Program& program = probes.program();
  const Signature& signature = lowerer.signature;
  for (const auto& [target, reach] : rows_.reaches()) {
    if (target.is_count || !rows_.is_private(target.position))
      sources_.emplace(target, std::ssize(sources_));
  }

  varies_.resize(program.numbers.initial_values().size(), false);
  const auto bind = [&](Word number, std::int32_t slot) {
    bindings_.push_back({number, slot});
    varies_[slot] = true;
  };
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    if (!std::holds_alternative<NumberInput>(signature.inputs[i].value)) continue;
    for (const std::int32_t slot : program.numbers.slots_of_argument(i))
      bind(count_inputs<NumberInput>(signature, i), slot);
  }
  if (program.generator_draws > 0) {
    const Word seed = count_inputs<NumberInput>(signature, signature.inputs.size());
    bind(seed, ir::NumberProgram::seed_slot);
    bind(seed + 1, ir::NumberProgram::offset_slot);
  }
  for (const numbers::Step& step : program.numbers.steps()) {
    if (!varies_[step.a] && !varies_[step.b]) continue;
    steps_.push_back(step);
    if (step.result != numbers::Step::guard) varies_[step.result] = true;
  }

  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    std::vector<Monomial>& shape = output_shapes_.emplace_back();
    for (std::size_t d = 0; d < program.outputs[i].layout.sizes.size(); ++d)
      shape.push_back(probes.fit([&](const auto& it) { return it.outputs[i].layout.sizes[d]; }));
  }
}

CaseRecords CaseWriter::write(const Planning& planning, WorkspaceLayout& workspace) const {
  const backend::Hardware& hardware = *planning.options.hardware;
  const bool has_outer_rows = rows_.sizes().size() > 1;
  CaseRecords records(1);
  Dims pieces;
  Word serial_pieces = 0;
  Word least_intermediates = 0;
  for (Word rows = 1; !probes_.program().statements.empty(); rows = planning.next_piece(rows)) {
    WrittenPiece piece = write_piece(rows, planning);
    if (rows == 1) least_intermediates = piece.intermediate_bytes;
    // Larger intermediate values would leave the caches, and make every caller reserve more.
    constexpr int caches_of_intermediates = 4;
    if (piece.intermediate_bytes - least_intermediates >
        caches_of_intermediates * hardware.l2_bytes)
      break;
    if (piece.is_serial && serial_pieces == std::ssize(pieces)) {
      ++serial_pieces;
      if (has_outer_rows) grow(workspace.own_intermediates, piece.intermediate_bytes);
    }
    pieces.push_back(rows);
    grow(workspace.piece_record, lines_for<Word>(piece.record.size()));
    grow(workspace.addresses, piece.needs.addresses);
    grow(workspace.words, piece.needs.words);
    grow(workspace.intermediates, piece.intermediate_bytes);
    grow(workspace.scratch, piece.needs.scratch);
    records.push_back(std::move(piece.record));
    // The plans of still more rows would be like this one's, which already streams.
    if (rows_.sizes().back().powers == 0 ? planning.next_piece(rows) > rows_.sizes().back().factor
                                         : rows * bytes_per_row() >= 2 * hardware.last_level_bytes)
      break;
  }
  records[0] = write_case(pieces, serial_pieces);
  grow(workspace.case_record, lines_for<Word>(records[0].size()));
  grow(workspace.slots, lines_for<Scalar>(varies_.size()));
  grow(workspace.sources, lines_for<char>(sources_.size() * placed_source_bytes));
  return records;
}

std::int64_t CaseWriter::bytes_per_row() const {
  std::int64_t bytes = 0;
  for (const auto& [target, position] : sources_) {
    const Rows::Reach& reach = rows_.reaches().at(target);
    if (reach.steps.back().factor != 0) bytes += reach.first_row.end - reach.first_row.begin;
  }
  return std::max<std::int64_t>(bytes, 1);
}

CaseWriter::WrittenPiece CaseWriter::write_piece(std::int64_t rows,
                                                 const Planning& planning) const {
  const runtime::Schedule schedule = runtime::make_schedule(
      rows_.piece(rows), planning.options, [&](ir::Origin it) { return lowerer_.address_of(it); });
  if (!schedule.alias_guards.aliases.empty())
    fail<ValueError>("it uses parts of one tensor that overlap by an amount that a number decides");
  auto out = core::RecordWriter::for_root<Piece>();
  cpu::LaunchWriter launches(out, planning.index_of);
  FramePlanner frame(schedule);
  WrittenPiece piece{{}, 0, true, {}};
  std::vector<Action> actions;
  for (const auto& plan : schedule.launches) {
    std::vector<Action::Operand> operands;
    for (const ir::Access& access : plan->operands) {
      const Rows::Target target = Rows::Target::of(access);
      if (const auto source = sources_.find(target); source != sources_.end()) {
        operands.push_back({source->second, access.offset});
      } else if (target.is_count) {
        const Scalar start = schedule.program.numbers.initial_values()[target.position];
        operands.push_back({Action::Operand::absolute, start.to_int() + access.offset});
      } else {
        const Word start = frame.place(target.position, actions.size());
        operands.push_back({Action::Operand::in_frame, start + access.offset});
      }
    }
    std::vector<Action::Argument> words;
    for (const ir::Statement& statement : plan->statements) {
      for (const ir::Word& word : statement.words)
        words.push_back(describe(word, schedule.program));
    }
    const cpu::record::Launch launch = cpu::write_launch(*plan, launches);
    actions.push_back({out.add(operands), out.add(words), launch});
    piece.is_serial &= launch.tile_count <= launch.tiles_per_task;
    grow(piece.needs.addresses, lines_for<std::uintptr_t>(operands.size()));
    grow(piece.needs.words, lines_for<Word>(words.size()));
    grow(piece.needs.scratch, launch.scratch_bytes);
  }
  piece.intermediate_bytes = frame.bytes();
  const Piece root{out.add(actions)};
  piece.record = std::move(out).finish(root);
  return piece;
}

Action::Argument CaseWriter::describe(const ir::Word& word, const ir::Program& piece) const {
  using enum Action::Argument::Kind;
  if (const auto* const it = std::get_if<ir::Check>(&word)) {
    const bool divides = it->fault == core::Fault::zero_divisor;
    return {check, divides ? RIDGELINE_ZERO_DIVISOR : RIDGELINE_BAD_INDEX, 0};
  }
  const auto [slot, dtype] = std::get<ir::NumberUse>(word);
  // The slots that passes have added are constants.
  if (slot < std::ssize(varies_) && varies_[slot]) return {number, slot, static_cast<Word>(dtype)};
  return {constant, static_cast<Word>(core::to_bits(dtype, piece.numbers.initial_values()[slot])),
          0};
}

Source CaseWriter::describe(Rows::Target target, const Rows::Reach& reach,
                            core::RecordWriter& out) const {
  Source source{
      Source::count,       0, target.position,       out.add(reach.steps), reach.first_row.begin,
      reach.first_row.end, 1, Word{reach.is_written}};
  if (target.is_count) return source;
  const ir::Program& program = probes_.program();
  const Signature& signature = lowerer_.signature;
  const ir::Buffer& buffer = program.buffers[target.position];
  source.slot = buffer.shift ? buffer.shift->bytes.slot : Source::no_slot;
  source.item_bytes = itemsize(buffer.dtype);
  source.kind =
      std::holds_alternative<ir::FromCaptured>(buffer.origin) ? Source::weight : Source::pointer;
  source.position = core::match(
      buffer.origin, [](ir::FromCaptured it) { return static_cast<Word>(it.position); },
      [&](ir::FromArgument it) { return count_inputs<TensorInput>(signature, it.position); },
      [&](ir::Allocated) {
        const auto output =
            std::ranges::find(program.outputs, target.position, &ir::TensorValue::buffer);
        return count_inputs<TensorInput>(signature, signature.inputs.size()) +
               (output - program.outputs.begin());
      });
  return source;
}

std::vector<Word> CaseWriter::write_case(Ints pieces, Word serial_pieces) const {
  auto out = core::RecordWriter::for_root<Case>();
  std::vector<Source> sources;
  bool uses_slots = !bindings_.empty();
  for (const auto& [target, position] : sources_) {
    sources.push_back(describe(target, rows_.reaches().at(target), out));
    uses_slots |= sources.back().slot != Source::no_slot;
  }
  std::vector<Number> slots;
  for (const Scalar it : probes_.program().numbers.initial_values()) {
    const Word bits = it.is_floating_point() ? std::bit_cast<Word>(it.to_double()) : it.to_int();
    if (uses_slots) slots.push_back({bits, static_cast<Word>(it.kind())});
  }
  std::vector<List<Monomial>> shapes;
  shapes.reserve(output_shapes_.size());
  for (const std::vector<Monomial>& shape : output_shapes_) shapes.push_back(out.add(shape));
  const Case root{.slots = out.add(slots),
                  .bindings = out.add(bindings_),
                  .steps = out.add(steps_),
                  .sources = out.add(sources),
                  .rows = out.add(rows_.sizes()),
                  .most_rows = probes_.most_rows(),
                  .pieces = out.add(pieces),
                  .serial_pieces = serial_pieces,
                  .output_shapes = out.add(shapes)};
  return std::move(out).finish(root);
}

}  // namespace ridgeline::embed
