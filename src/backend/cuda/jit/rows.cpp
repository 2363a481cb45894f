// The CUDA kernel that takes each row through several stages. A thread has the same elements in
// every stage, so what it has loaded or computed stays in its registers, and a row that fits there
// is read from memory once.

#include "backend/cuda/jit/team.h"

namespace ridgeline::cuda {
namespace {

using codegen::Values;
using llvm::Value;

class RowEmitter {
 public:
  explicit RowEmitter(FunctionBuilder& fn)
      : fn_(fn),
        b_(fn.builder),
        spec_(fn.spec),
        team_(fn),
        start_(fn.offsets_at(fn.coordinates(team_.row))),
        singles_(spec_.operands.size(), nullptr) {
    std::int64_t bytes = 0;
    for (const GridSpec::Stage& stage : spec_.stages)
      bytes = std::max(bytes, TeamReduction::scratch_bytes(spec_, stage));
    if (bytes > 0) scratch_ = fn.shared_memory(bytes);
    for (std::int64_t round = 0; round < spec_.team.rounds.value_or(0); ++round)
      rounds_.push_back(vectors_from(fn.constant(round * team_.round_length())));
  }

  /// All the team loads the operands that are fixed along the row, and one thread stores them.
  /// Those come first and last, so the barrier of a reduction lies between.
  void emit() {
    BodyEmitter mover(fn_);
    for (std::size_t k = 0; k < start_.size(); ++k) {
      if (is_single(k) && is_loaded(k, 0)) singles_[k] = mover.load_at(k, start_[k], 1);
    }
    const Loaded before = singles_;
    for (std::size_t stage = 0; stage < spec_.stages.size(); ++stage) emit_stage(stage);
    codegen::only_if(b_, b_.CreateAnd(team_.has_row, b_.CreateIsNull(team_.member)), [&] {
      for (std::size_t k = 0; k < start_.size(); ++k) {
        if (singles_[k] != before[k]) mover.store_at(k, start_[k], singles_[k], 1);
      }
    });
  }

 private:
  struct Vector : Team::Place {
    Offsets offsets;
    Loaded held;
  };
  using Round = std::vector<Vector>;

  bool is_single(std::size_t operand) const {
    return spec_.operands[operand].stride_kind == StrideKind::fixed;
  }

  bool is_loaded(std::size_t operand, std::size_t from_stage) const {
    return std::ranges::any_of(std::span(spec_.stages).subspan(from_stage),
                               [&](const auto& it) { return it.loads(operand); });
  }

  Round vectors_from(Value* first) {
    Round round;
    for (const Team::Place& place : team_.places(first))
      round.push_back(
          {place, fn_.moved(start_, place.index), Loaded(spec_.operands.size(), nullptr)});
    return round;
  }

  static void take(Loaded& held, const Loaded& news) {
    for (std::size_t k = 0; k < held.size(); ++k) {
      if (news[k] != nullptr) held[k] = news[k];
    }
  }

  /// Starts the loads of what the stage lacks. With `only_kept`, of what a later one needs too.
  void load(BodyEmitter& body, std::size_t stage, std::span<Vector> vectors, bool only_kept) {
    for (Vector& vector : vectors) {
      std::vector<std::size_t> wanted;
      for (std::size_t k = 0; k < start_.size(); ++k) {
        if (!is_single(k) && vector.held[k] == nullptr && spec_.stages[stage].loads(k) &&
            (!only_kept || is_loaded(k, stage + 1)))
          wanted.push_back(k);
      }
      if (wanted.empty()) continue;
      take(vector.held, codegen::when(b_, vector.exists, [&] {
             Loaded loaded(spec_.operands.size(), nullptr);
             for (const std::size_t k : wanted)
               loaded[k] = body.load_at(k, vector.offsets[k], spec_.lanes);
             return loaded;
           }));
    }
  }

  /// Runs the body on one vector, if that exists, and returns the batch with its values added.
  Values compute(BodyEmitter& body, Vector& vector, const TeamReduction* reduction,
                 const Values& batch) {
    const std::size_t count = spec_.operands.size();
    const auto run = [&] {
      Values results = body.evaluate(vector.offsets, vector.held, spec_.lanes);
      for (std::size_t k = 0; k < start_.size(); ++k) {
        if (results[k] != nullptr) body.store_at(k, vector.offsets[k], results[k], spec_.lanes);
      }
      if (reduction != nullptr) results.append(reduction->add(batch));
      return results;
    };
    Values otherwise(count, nullptr);
    otherwise.append(batch);
    const Values results = codegen::when(b_, vector.exists, run, otherwise);
    take(vector.held, results);
    return {results.begin() + count, results.end()};
  }

  /// Returns what the reduction, if there is one, carries to the next round.
  Values run_round(BodyEmitter& body, std::size_t stage, Round& round,
                   const TeamReduction* reduction, const Values& carried, bool is_first) {
    const int at_once = spec_.team.loads_at_once;
    std::vector<Values> batches(reduction != nullptr ? 0 : 1);
    for (int i = 0; i < spec_.unroll; ++i) {
      // The short line is loaded with the last of the others.
      const std::size_t count = i + at_once < spec_.unroll ? at_once : round.size() - i;
      if (i % at_once == 0) load(body, stage, std::span(round).subspan(i, count), false);
      if (reduction != nullptr && i % reduction->batch_length() == 0)
        batches.push_back(reduction->start_batch());
      batches.back() = compute(body, round[i], reduction, batches.back());
    }
    if (spec_.team.ragged) {
      const Values own = compute(body, round.back(), reduction,
                                 reduction != nullptr ? reduction->start_batch() : Values());
      if (reduction != nullptr) reduction->add_short_line(batches, own, round.back().line);
    }
    return reduction != nullptr ? reduction->end_round(carried, batches, scratch_, !is_first)
                                : Values();
  }

  void emit_stage(std::size_t index) {
    const GridSpec::Stage& stage = spec_.stages[index];
    BodyEmitter body(fn_, index, team_.has_row);
    for (Round& round : rounds_) load(body, index, round, true);
    body.start_row(start_, singles_);
    if (stage.once_a_row) return take(singles_, body.evaluate(start_, singles_, 1));

    std::optional<TeamReduction> reduction;
    if (stage.reduce() != nullptr) reduction.emplace(team_, stage, body);
    const auto run = [&](Round& round, const Values& carried, bool is_first) {
      return run_round(body, index, round, reduction ? &*reduction : nullptr, carried, is_first);
    };
    Values carried = reduction ? reduction->start() : Values();
    for (Round& round : rounds_) carried = run(round, carried, &round == rounds_.data());
    if (rounds_.empty()) {
      carried = codegen::fold(b_, fn_.constant(0), fn_.columns, fn_.constant(team_.round_length()),
                              carried, [&](Value* first, const Values& so_far) {
                                Round round = vectors_from(first);
                                return run(round, so_far, false);
                              });
    }
    if (reduction) singles_[stage.result] = reduction->finish(carried);
  }

  FunctionBuilder& fn_;
  codegen::Builder& b_;
  const GridSpec& spec_;
  const Team team_;
  const Offsets start_;        ///< of the row, for each operand that is in memory
  Loaded singles_;             ///< the present value of each operand that is fixed along the row
  std::vector<Round> rounds_;  ///< none if each stage loops over the row
  Value* scratch_ = nullptr;
};

}  // namespace

void emit_rows(FunctionBuilder& fn) { RowEmitter(fn).emit(); }

}  // namespace ridgeline::cuda
