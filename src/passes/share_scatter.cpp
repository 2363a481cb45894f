#include "passes/share_scatter.h"

#include "ir/queries.h"

namespace ridgeline::passes {

void share_scatter(ir::Statement& statement, std::int64_t parts, ir::NumberProgram& numbers) {
  namespace inst = ir::inst;
  using enum ir::Primitive;
  const std::int64_t size = statement.operands.front().indexed()->size;
  const std::int64_t range = core::ceil_div(size, parts);
  if (range == size) return;
  Dims& sizes = statement.domain.sizes;
  sizes.insert(sizes.begin(), core::ceil_div(size, range));
  for (ir::Access& access : statement.operands) access.strides.insert(access.strides.begin(), 0);
  ir::Access start{ir::Counted{numbers.slot_of({0}), ir::Counted::Unit::index}, 0,
                   Dims(sizes.size(), 0)};
  start.strides.front() = range;
  statement.operands.push_back(start);
  statement.words.emplace_back(ir::NumberUse{numbers.slot_of({range}), DType::uint64});

  ir::Instruction scatter = statement.body.back();
  statement.body.pop_back();
  const auto append = [&](const ir::Instruction& instruction) {
    statement.body.push_back(instruction);
    return static_cast<std::int32_t>(statement.body.size() - 1);
  };
  const std::int32_t index = *index_of(scatter);
  const std::int32_t first = append({inst::Count{statement.operands.size() - 1}, DType::int64});
  const std::int32_t distance = append({inst::Apply{subtract}, DType::int64, {index, first}});
  // As an unsigned number, a negative distance is beyond the range too.
  const std::int32_t ahead = append({inst::Apply{cast}, DType::uint64, {distance}});
  const std::int32_t limit = append({inst::Number{statement.words.size() - 1}, DType::uint64});
  const std::int32_t is_own = append({inst::Apply{less}, DType::bool_, {ahead, limit}});
  const std::int32_t nowhere = append({inst::Constant{UINT64_MAX}, DType::int64});
  scatter.inputs = {scatter.inputs[0],
                    append({inst::Apply{select}, DType::int64, {is_own, index, nowhere}})};
  append(scatter);
}

}  // namespace ridgeline::passes
