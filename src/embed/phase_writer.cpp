#include "embed/phase_writer.h"

#include "backend/cpu/backend.h"
#include "core/convert.h"
#include "core/fail.h"
#include "core/match.h"
#include "ir/queries.h"
#include "runtime/schedule.h"

namespace ridgeline::embed {
namespace {

/// The position among the phase's sources of each target that is not in a frame.
using Sources = std::map<Rows::Target, Word>;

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

/// For an input with strides of its own, such as some columns of a wider matrix.
Source::Comb comb_of(const Signature& signature, const ir::Buffer& buffer) {
  const auto* const argument = std::get_if<ir::FromArgument>(&buffer.origin);
  if (argument == nullptr || buffer.shift) return {};
  const auto& input = std::get<TensorInput>(signature.inputs[argument->position].value);
  if (!input.strides || input.strides->empty()) return {};
  Layout tooth = buffer.layout;
  const auto outermost = static_cast<std::size_t>(
      std::ranges::max_element(*input.strides, {}, [](std::int64_t it) { return std::abs(it); }) -
      input.strides->begin());
  tooth.sizes[outermost] = 1;
  for (std::size_t d = 0; d < input.dimensions.size(); ++d) {
    const std::optional<std::size_t> size = input.dimensions[d].varying;
    if (d != outermost && size && signature.sizes[*size].is_open()) return {};
  }
  const auto [begin, end] = core::extent(tooth.sizes, tooth.strides);
  const Word item = itemsize(buffer.dtype);
  return {std::abs((*input.strides)[outermost]) * item, begin * item, (end - begin) * item};
}

/// For a buffer that is not an intermediate value, or a count.
Source describe(const PhaseWriter& phase, Rows::Target target, CaseDraft& draft) {
  const Rows::Reach& reach = phase.rows.reaches().at(target);
  Source source{.kind = Source::count,
                .position = 0,
                .slot = target.position,
                .steps = draft.out.add(reach.steps),
                .begin = reach.first_row.begin,
                .end = reach.first_row.end,
                .alignment = 1,
                .is_written = Word{reach.is_written},
                .comb = {}};
  if (target.is_count) return source;
  const Signature& signature = phase.lowerer.signature;
  const std::vector<ir::TensorValue>& outputs = phase.program.outputs;
  const ir::Buffer& buffer = phase.program.buffers[target.position];
  source.slot = buffer.shift ? buffer.shift->bytes.slot : Source::no_slot;
  source.kind =
      std::holds_alternative<ir::FromCaptured>(buffer.origin) ? Source::weight : Source::pointer;
  if (source.kind == Source::pointer) source.alignment = itemsize(buffer.dtype);
  source.comb = comb_of(signature, buffer);
  source.position = core::match(
      buffer.origin, [](ir::FromCaptured it) { return static_cast<Word>(it.position); },
      [&](ir::FromArgument it) { return signature.count<TensorInput>(it.position); },
      [&](ir::Allocated) {
        const auto output = std::ranges::find(outputs, target.position, &ir::TensorValue::buffer);
        return signature.count<TensorInput>() + (output - outputs.begin());
      });
  return source;
}

Action::Argument describe(const PhaseWriter& phase, const ir::Word& word,
                          const ir::Program& piece) {
  using enum Action::Argument::Kind;
  if (const auto* const it = std::get_if<ir::Check>(&word)) {
    const bool divides = it->fault == core::Fault::zero_divisor;
    return {check, divides ? RIDGELINE_ZERO_DIVISOR : RIDGELINE_BAD_INDEX, 0};
  }
  const auto [slot, dtype] = std::get<ir::NumberUse>(word);
  // The slots that passes have added are constants.
  if (slot < std::ssize(phase.varies) && phase.varies[slot])
    return {number, slot, static_cast<Word>(dtype)};
  const std::uint64_t bits = core::to_bits(dtype, piece.numbers.initial_values()[slot]);
  return {constant, static_cast<Word>(bits), 0};
}

struct WrittenPiece {
  std::vector<Word> record{};
  WorkspaceLayout needs{};
  bool is_serial = true;
};

WrittenPiece write_piece(const PhaseWriter& phase, const Sources& sources, std::int64_t rows) {
  const runtime::Schedule schedule =
      runtime::make_schedule(phase.rows.piece(rows), phase.planning.options,
                             [&](ir::Origin it) { return phase.lowerer.address_of(it); });
  ensure(schedule.alias_guards.aliases.empty(), "a piece to have no aliases that its call lacks");
  auto out = core::RecordWriter::for_root<Piece>();
  cpu::LaunchWriter launches(out, phase.planning.index_of);
  FramePlanner frame(schedule);
  WrittenPiece piece;
  std::vector<Action> actions;
  for (const auto& plan : schedule.launches) {
    std::vector<Action::Operand> operands;
    for (const ir::Access& access : plan->operands) {
      const Rows::Target target = Rows::Target::of(access);
      if (const auto source = sources.find(target); source != sources.end()) {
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
        words.push_back(describe(phase, word, schedule.program));
    }
    const cpu::record::Launch launch = cpu::write_launch(*plan, launches);
    actions.push_back({out.add(operands), out.add(words), launch});
    piece.is_serial &= launch.tile_count <= launch.tiles_per_task;
    grow(piece.needs.addresses, lines_for<std::uintptr_t>(operands.size()));
    grow(piece.needs.words, lines_for<Word>(words.size()));
    grow(piece.needs.scratch, launch.scratch_bytes);
  }
  const bool takes_strips =
      schedule.launches.size() == 1 && cpu::is_one_pointwise_row(*schedule.launches[0]);
  const Piece root{out.add(actions), Word{takes_strips}};
  piece.record = std::move(out).finish(root);
  piece.needs.piece_record = lines_for<Word>(piece.record.size());
  piece.needs.intermediates = frame.bytes();
  return piece;
}

/// The rows of the largest piece that is of any use. The plans of more rows would be like its own,
/// which already streams.
std::int64_t enough_rows(const PhaseWriter& phase, const Sources& sources) {
  const Monomial length = phase.rows.sizes().back();
  if (length.powers == 0) return length.factor;
  std::int64_t row_bytes = 1;
  for (const auto& [target, position] : sources) {
    const Rows::Reach& reach = phase.rows.reaches().at(target);
    if (reach.steps.back().factor != 0) row_bytes += reach.first_row.end - reach.first_row.begin;
  }
  return 2 * phase.planning.options.hardware->last_level_bytes / row_bytes;
}

}  // namespace

void PhaseWriter::write(CaseDraft& draft, WorkspaceLayout& workspace) const {
  Sources sources;
  for (const auto& [target, reach] : rows.reaches()) {
    if (!target.is_count && is_intermediate(program, target.position)) continue;
    sources.emplace(target, std::ssize(sources));
    draft.sources.push_back(describe(*this, target, draft));
  }
  // Larger intermediate values would leave the caches, and make every caller reserve more.
  const Word most_intermediates = 4 * planning.options.hardware->l2_bytes;
  const Word enough = enough_rows(*this, sources);
  grow(workspace.moving, lines_for<char>(sources.size() * moving_source_bytes));
  const Word first_series = std::ssize(draft.records);
  Dims pieces;
  Word serial_pieces = 0;
  Word least_intermediates = 0;
  for (Word count = 1; pieces.empty() || pieces.back() < enough;
       count = planning.next_piece(count)) {
    WrittenPiece piece = write_piece(*this, sources, count);
    if (count == 1) least_intermediates = piece.needs.intermediates;
    if (piece.needs.intermediates - least_intermediates > most_intermediates) break;
    if (piece.is_serial && serial_pieces == std::ssize(pieces)) {
      ++serial_pieces;
      if (rows.sizes().size() > 1) grow(workspace.own_intermediates, piece.needs.intermediates);
    }
    using Part = Word WorkspaceLayout::*;
    for (const Part part :
         {&WorkspaceLayout::piece_record, &WorkspaceLayout::addresses, &WorkspaceLayout::words,
          &WorkspaceLayout::intermediates, &WorkspaceLayout::scratch})
      grow(workspace.*part, piece.needs.*part);
    pieces.push_back(count);
    draft.records.push_back(std::move(piece.record));
  }
  draft.phases.push_back({draft.out.add(rows.sizes()), std::ssize(sources), draft.out.add(pieces),
                          serial_pieces, first_series});
}

}  // namespace ridgeline::embed
