#include "backend/cuda/jit/team.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

namespace ridgeline::cuda {
namespace {

using codegen::part_of;
using codegen::Values;
using llvm::Value;

/// The one-lane `value` of the thread `distance` above. The whole warp must come here.
Value* shuffle_down(codegen::Builder& b, Value* value, int distance) {
  const unsigned bits = value->getType()->getScalarSizeInBits();
  Value* const whole =
      b.CreateBitCast(b.CreateExtractElement(value, std::uint64_t{0}), b.getIntNTy(bits));
  Value* result = b.getIntN(bits, 0);
  for (unsigned shift = 0; shift < bits; shift += 32) {
    Value* const word = b.CreateZExtOrTrunc(b.CreateLShr(whole, shift), b.getInt32Ty());
    Value* const moved =
        b.CreateIntrinsic(llvm::Intrinsic::nvvm_shfl_sync_down_i32, {},
                          {b.getInt32(~0U), word, b.getInt32(distance), b.getInt32(31)});
    result = b.CreateOr(result, b.CreateShl(b.CreateZExtOrTrunc(moved, whole->getType()), shift));
  }
  return b.CreateVectorSplat(1, b.CreateBitCast(result, value->getType()->getScalarType()));
}

ir::Reduction kind_of(const GridSpec::Stage& stage) {
  return stage.reduce()->as<ir::inst::Reduce>()->reduction;
}

/// How many threads walk down the columns. Each takes every so many of them.
int walkers(const GridSpec& spec) { return std::min(spec.team.threads, spec.team.partials); }

/// The scratch has a line for each lane of each batch, with a place for each thread. The padding
/// spreads the walkers' reads over the banks.
int scratch_pitch(const GridSpec& spec, const GridSpec::Stage& stage) {
  const auto in_banks = static_cast<int>(bank_row_bytes / itemsize(stage.batch_dtype()));
  return spec.threads + std::max(1, std::min(walkers(spec), in_banks) / spec.lanes);
}

}  // namespace

Team::Team(FunctionBuilder& fn)
    : fn(fn), threads(fn.spec.team.threads), across(fn.spec.team.partials / fn.spec.lanes) {
  codegen::Builder& b = fn.builder;
  const bool is_alone = threads == fn.spec.threads;
  member = is_alone ? fn.thread : b.CreateURem(fn.thread, fn.constant(threads));
  number = is_alone ? fn.constant(0) : b.CreateUDiv(fn.thread, fn.constant(threads));
  row = b.CreateAdd(fn.first_item(), number);
  has_row = is_alone ? b.getTrue() : b.CreateICmpULT(row, fn.items);
  row = b.CreateSelect(has_row, row, b.CreateSub(fn.items, fn.constant(1)));
}

std::vector<Team::Place> Team::places(Value* first) const {
  codegen::Builder& b = fn.builder;
  const GridSpec& spec = fn.spec;
  const std::int64_t partials = spec.team.partials;
  Value* const length = b.CreateSelect(has_row, fn.columns, fn.constant(0));
  Value* const within =
      b.CreateMul(b.CreateURem(member, fn.constant(across)), fn.constant(spec.lanes));
  Value* const top = b.CreateAdd(first, b.CreateMul(b.CreateUDiv(member, fn.constant(across)),
                                                    fn.constant(spec.unroll * partials)));
  Value* const whole = spec.team.ragged ? b.CreateAnd(length, fn.constant(-partials)) : length;
  std::vector<Place> places;
  for (int i = 0; i < spec.unroll; ++i) {
    Value* const index = b.CreateNSWAdd(b.CreateAdd(top, within), fn.constant(i * partials));
    places.push_back({index, b.CreateICmpSLT(index, whole)});
  }
  if (!spec.team.ragged) return places;
  Value* const line = b.CreateUDiv(b.CreateSub(whole, top), fn.constant(partials));
  Value* const index = b.CreateAdd(b.CreateSub(length, fn.constant(partials)), within);
  places.push_back(
      {index,
       b.CreateAnd(b.CreateICmpULT(line, fn.constant(spec.unroll)), b.CreateICmpSGE(index, whole)),
       line});
  return places;
}

TeamReduction::TeamReduction(const Team& team, const GridSpec::Stage& stage, BodyEmitter& body)
    : team_(team),
      fn_(team.fn),
      b_(fn_.builder),
      spec_(fn_.spec),
      stage_(stage),
      body_(body),
      is_order_free_(is_order_free(kind_of(stage), stage.reduce()->dtype)) {}

std::int64_t TeamReduction::scratch_bytes(const GridSpec& spec, const GridSpec::Stage& stage) {
  if (stage.reduce() == nullptr || is_order_free(kind_of(stage), stage.reduce()->dtype)) return 0;
  return itemsize(stage.batch_dtype()) * (spec.unroll / stage.batch) * spec.lanes *
         scratch_pitch(spec, stage);
}

Values TeamReduction::start() const {
  return body_.start_state(is_order_free_ ? 1 : spec_.team.partials / walkers(spec_));
}

int TeamReduction::batch_length() const { return is_order_free_ ? spec_.unroll : stage_.batch; }

Values TeamReduction::start_batch() const {
  return body_.start_batch(is_order_free_ ? 1 : spec_.lanes);
}

Value* TeamReduction::merge(Value* a, Value* b) const {
  // One instruction, where comparing and selecting takes two.
  if (kind_of(stage_) == ir::Reduction::peak && stage_.reduce()->dtype == DType::float32)
    return b_.CreateMaxNum(a, b);
  return body_.merge(a, b);
}

Values TeamReduction::add(const Values& batch) const {
  Value* values = body_.reduced_value(spec_.lanes);
  if (!is_order_free_) return body_.update_batch(batch, values);
  values = body_.primitives().cast(values, body_.reduced_dtype(), stage_.reduce()->dtype);
  Value* result = batch[0];
  for (int lane = 0; lane < spec_.lanes; ++lane)
    result = merge(result, part_of(b_, values, lane, 1));
  return {result};
}

void TeamReduction::add_short_line(std::span<Values> batches, const Values& own,
                                   Value* line) const {
  Value* const result = body_.finish_batch(own);
  Value* const nothing = body_.finish_batch(start_batch());
  Value* const batch = b_.CreateUDiv(line, fn_.constant(batch_length()));
  for (std::int64_t i = 0; i < std::ssize(batches); ++i) {
    batches[i] = body_.update_batch(
        batches[i], b_.CreateSelect(b_.CreateICmpEQ(batch, fn_.constant(i)), result, nothing));
  }
}

Value* TeamReduction::is_in_first_warp() const {
  return team_.threads <= warp_size ? b_.getTrue()
                                    : b_.CreateICmpULT(team_.member, fn_.constant(warp_size));
}

Values TeamReduction::end_round(const Values& carried, std::span<const Values> batches,
                                Value* scratch, bool reuses) const {
  if (is_order_free_) return {merge(carried[0], batches[0][0])};
  llvm::Type* const element = body_.primitives().stored_type(stage_.batch_dtype());
  const std::int64_t pitch = scratch_pitch(spec_, stage_);
  const auto slot = [&](Value* place, std::int64_t lines) {
    return b_.CreateGEP(element, b_.CreateGEP(element, scratch, place),
                        fn_.constant(lines * pitch));
  };
  if (reuses) fn_.barrier();
  for (std::int64_t i = 0; i < std::ssize(batches); ++i) {
    Value* const results = body_.finish_batch(batches[i]);
    for (int lane = 0; lane < spec_.lanes; ++lane)
      b_.CreateStore(b_.CreateExtractElement(results, lane),
                     slot(fn_.thread, i * spec_.lanes + lane));
  }
  fn_.barrier();

  const int count = walkers(spec_);
  const auto walk = [&] {
    Values tops;  // The place of each of this thread's columns, in the team's first line.
    for (int first = 0; first < spec_.team.partials; first += count) {
      Value* const column =
          b_.CreateAdd(b_.CreateURem(team_.member, fn_.constant(count)), fn_.constant(first));
      Value* const owner = b_.CreateAdd(b_.CreateSub(fn_.thread, team_.member),
                                        b_.CreateUDiv(column, fn_.constant(spec_.lanes)));
      tops.push_back(
          slot(b_.CreateAdd(owner, b_.CreateMul(b_.CreateURem(column, fn_.constant(spec_.lanes)),
                                                fn_.constant(pitch))),
               0));
    }
    const auto take_line = [&](Value* down, Values state) {
      for (std::int64_t i = 0; i < std::ssize(batches); ++i) {
        Value* const distance = b_.CreateNSWAdd(down, fn_.constant(i * spec_.lanes * pitch));
        const auto load = [&](int k) {
          return b_.CreateLoad(element, b_.CreateGEP(element, tops[k], distance));
        };
        state = body_.update(state, codegen::from_lanes(b_, static_cast<int>(tops.size()), load));
      }
      return state;
    };
    return codegen::fold(b_, fn_.constant(0), fn_.constant(team_.threads),
                         fn_.constant(team_.across), carried, take_line);
  };
  return codegen::when(b_, is_in_first_warp(), walk, carried);
}

/// Merges the second half of each `threads` neighbours into the first, until one is left.
Value* TeamReduction::merge_across(Value* value, int threads) const {
  for (int half = threads / 2; half > 0; half /= 2)
    value = merge(value, shuffle_down(b_, value, half));
  return value;
}

/// Gives all the team the merge of what the first thread has in each of its first `warps`.
Value* TeamReduction::share(Value* value, int warps) const {
  llvm::Type* const element = value->getType()->getScalarType();
  Value* const memory =
      fn_.shared_memory(itemsize(stage_.reduce()->dtype) * warps * spec_.items_per_block());
  const auto slot = [&](Value* warp) {
    return b_.CreateGEP(element, memory, b_.CreateAdd(team_.number, warp));
  };
  Value* const warp = b_.CreateUDiv(team_.member, fn_.constant(warp_size));
  Value* const leads = b_.CreateIsNull(
      warps == 1 ? team_.member : b_.CreateURem(team_.member, fn_.constant(warp_size)));
  codegen::only_if(b_, leads, [&] {
    b_.CreateStore(b_.CreateExtractElement(value, std::uint64_t{0}), slot(warp));
  });
  fn_.barrier();
  const auto load = [&](int i) {
    return b_.CreateVectorSplat(1, b_.CreateLoad(element, slot(fn_.constant(i))));
  };
  Value* result = load(0);
  for (int i = 1; i < warps; ++i) result = merge(result, load(i));
  return result;
}

Value* TeamReduction::finish(const Values& carried) const {
  if (is_order_free_) {
    Value* const of_warp = merge_across(carried[0], std::min(team_.threads, warp_size));
    return body_.finish({share(of_warp, std::max(1, team_.threads / warp_size))});
  }
  const auto merge_columns = [&] {
    Value* result = body_.finish(carried);
    for (int half = codegen::lanes_of(result) / 2; half > 0; half /= 2)
      result = merge(part_of(b_, result, 0, half), part_of(b_, result, half, half));
    return Values{merge_across(result, walkers(spec_))};
  };
  return share(codegen::when(b_, is_in_first_warp(), merge_columns)[0], 1);
}

}  // namespace ridgeline::cuda
