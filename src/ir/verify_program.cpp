#include <bit>
#include <set>

#include "core/fail.h"
#include "core/match.h"
#include "core/promotion.h"
#include "core/walk.h"
#include "ir/queries.h"
#include "ir/verify.h"

namespace ridgeline::ir {
namespace {

/// `may_overlap` can be wrong when it says yes, so this lists the bytes of domains that are small.
bool certainly_overlap(Ints sizes, const Access& a, const Access& b) {
  constexpr std::int64_t most_listed = 1024;
  if (a.indexed() || b.indexed() || !may_overlap(sizes, a, sizes, b) ||
      core::numel(sizes) > most_listed)
    return false;
  std::set<std::int64_t> starts_of_a;
  std::vector<std::int64_t> starts_of_b;
  core::walk(sizes, std::array<Ints, 2>{a.strides, b.strides}, 0, core::numel(sizes),
             [&](Ints offsets) {
               starts_of_a.insert(a.offset + offsets[0] * a.unit());
               starts_of_b.push_back(b.offset + offsets[1] * b.unit());
             });
  return std::ranges::any_of(starts_of_b, [&](std::int64_t start) {
    const auto nearest = starts_of_a.upper_bound(start - a.unit());
    return nearest != starts_of_a.end() && *nearest < start + b.unit();
  });
}

void verify_primitive(Primitive primitive, const Instruction& instruction, const Body& body) {
  ensure(instruction.inputs.size() == info(primitive).inputs, "a primitive to have all its inputs");
  if (primitive == Primitive::cast) return;
  if (primitive == Primitive::reinterpret) {
    return ensure(itemsize(body[instruction.inputs[0]].dtype) == itemsize(instruction.dtype),
                  "reinterpreted bytes to keep their number");
  }
  const std::int32_t* first = instruction.inputs.begin();
  if (primitive == Primitive::select)
    ensure(body[*first++].dtype == DType::bool_, "a bool condition");
  const DType dtype = body[*first].dtype;
  ensure(std::all_of(first, instruction.inputs.end(),
                     [&](auto at) { return body[at].dtype == dtype; }),
         "a primitive's inputs to have one dtype");
  ensure(core::compute_dtype(dtype) == dtype, "no arithmetic on a half type");
  const Typing typing = info(primitive).typing;
  ensure(instruction.dtype == (typing == Typing::comparison ? DType::bool_ : dtype),
         "a primitive's result to have the dtype that its inputs give");
  if (typing == Typing::any || typing == Typing::comparison) return;
  ensure(is_floating_point(dtype) == (typing != Typing::integers),
         "a dtype that the primitive takes");
}

class Verifier {
 public:
  explicit Verifier(const Program& program) : program_(program) {
    for (const Buffer& buffer : program.buffers) has_values_.push_back(buffer.is_external());
  }

  void verify(const Statement& statement) {
    const Dims& sizes = statement.domain.sizes;
    ensure(std::ranges::all_of(sizes, [](auto size) { return size > 0; }),
           "a domain with elements");
    ensure(statement.write_count >= 1 && statement.write_count <= statement.operands.size() &&
               statement.write_count < statement.body.size(),
           "a write");
    for (const Access& operand : statement.operands) verify_access(sizes, operand);
    for (std::size_t i = 0; i < statement.body.size(); ++i) verify_instruction(statement, i);
    core::match(
        statement.domain.innermost, [](Parallel) {},
        [&](Reduced it) {
          ensure(!sizes.empty() && it.partials <= sizes.back() &&
                     std::has_single_bit<unsigned>(it.partials),
                 "a power of two of partial results, and no more than values");
          ensure(it.batch == 1 || it.batch == Reduced::row_batch,
                 "batches to have the usual length");
          ensure(statement.body[statement.values().size()].as<inst::Reduce>(),
                 "a reduced dimension to be reduced");
          ensure(sizes.back() == 1 || statement.operands[0].strides.back() == 0,
                 "a reduction to write one place");
        },
        [&](Scanned) {
          ensure(std::ranges::count_if(statement.body, &Instruction::as<inst::Scan>) == 1,
                 "a scanned dimension to have one scan");
        },
        [&](Scattered) {
          ensure(statement.write_count == 1 && statement.body.back().as<inst::Scatter>(),
                 "a scatter to be its loop's only write");
        });
    for (const Access& read : statement.reads()) {
      ensure(!buffer_of(read) || has_values_[*buffer_of(read)],
             "a buffer to be written before it is read");
      for (const Access& write : statement.writes()) {
        ensure(read == write || !certainly_overlap(sizes, read, write),
               "a read to equal any write that it overlaps");
      }
    }
    for (const Access& write : statement.writes()) has_values_[*buffer_of(write)] = true;
  }

  void verify(const TensorValue& output) const {
    ensure(output.buffer >= 0 && output.buffer < std::ssize(has_values_),
           "an output to have a buffer");
    ensure(has_values_[output.buffer] || core::numel(output.layout.sizes) == 0,
           "an output to be written");
  }

 private:
  void verify_slot(std::int32_t slot) const {
    ensure(slot >= 0 && slot < std::ssize(program_.numbers.initial_values()),
           "a number's slot to exist");
  }

  void verify_access(Ints sizes, const Access& access) const {
    ensure(access.strides.size() == sizes.size(), "a stride for each dimension");
    core::match(
        access.source, [&](Counted it) { verify_slot(it.start_slot); },
        [&](const Strided& it) {
          ensure(it.buffer >= 0 && it.buffer < std::ssize(program_.buffers), "a buffer to exist");
          const Buffer& buffer = program_.buffers[it.buffer];
          // Once aliases are merged, an external buffer also stands for the tensors that overlap
          // it.
          if (buffer.is_external()) return;
          const core::Extent reached = byte_extent(sizes, access);
          const core::Extent allowed = core::extent(buffer.layout.sizes, buffer.layout.strides);
          ensure(reached.begin >= allowed.begin * itemsize(buffer.dtype) &&
                     reached.end <= allowed.end * itemsize(buffer.dtype),
                 "an access to stay within its buffer");
        });
  }

  void verify_instruction(const Statement& statement, std::size_t position) const {
    const Instruction& instruction = statement.body[position];
    const std::size_t value_count = statement.values().size();
    for (const std::size_t input : instruction.inputs) {
      ensure(input < std::min(position, value_count) && !statement.body[input].as<inst::Prefetch>(),
             "an input to be an earlier value");
    }
    const auto [operand, word] = references(instruction);
    ensure(operand.value_or(0) < statement.operands.size() &&
               (!word || *word < statement.words.size()),
           "an instruction's operand or word to exist");
    const bool is_write = ir::is_write(instruction);
    ensure(is_write == (position >= value_count), "a body to end with its writes");

    if (const std::optional<std::int32_t> index = index_of(instruction))
      ensure(statement.body[*index].dtype == DType::int64, "an index to be an int64");
    const auto takes = [&](std::size_t count) {
      ensure(instruction.inputs.size() == count, "an instruction to have its inputs");
    };
    const auto reaches = [&](std::size_t k, bool memory) {
      const Access& access = statement.operands[k];
      ensure((access.memory() != nullptr) == memory &&
                 (access.indexed() != nullptr) == index_of(instruction).has_value() &&
                 access.dtype() == instruction.dtype,
             "an instruction to suit its operand");
      ensure(is_write ? k == position - value_count : k >= statement.write_count,
             "written operands to come first, in order");
    };
    const auto input = [&]() -> const Instruction& {
      return takes(1), statement.body[instruction.inputs[0]];
    };
    core::match(
        instruction.operation,
        [&](inst::Apply it) { verify_primitive(it.primitive, instruction, statement.body); },
        [&](inst::Constant) { takes(0); },
        [&](inst::Number it) {
          const auto* const use = std::get_if<NumberUse>(&statement.words[it.word]);
          ensure(use != nullptr && use->dtype == instruction.dtype,
                 "a number's word to have its dtype");
          verify_slot(use->slot);
        },
        [](inst::Parameter) { ensure(false, "only a combiner to have parameters"); },
        [&](inst::Load it) { reaches(it.operand, true); },
        [&](inst::Gather it) { takes(1), reaches(it.operand, true); },
        [&](inst::Count it) { reaches(it.operand, false); },
        [&](inst::Draw it) {
          reaches(it.operand, false);
          ensure(input().as<inst::Number>(), "a seed to be a run-time number");
        },
        [&](inst::CheckNonzero it) {
          ensure(std::holds_alternative<Check>(statement.words[it.word]) &&
                     input().dtype == instruction.dtype,
                 "a check to have a word, and its input's dtype");
        },
        [&](inst::CheckIndex it) {
          takes(3);
          ensure(std::holds_alternative<Check>(statement.words[it.word]), "a check to have a word");
        },
        [&](inst::Scan) {
          ensure(std::holds_alternative<Scanned>(statement.domain.innermost) &&
                     input().dtype == instruction.dtype,
                 "a scan to have a scanned dimension, and its input's dtype");
        },
        [&](inst::Scatter it) {
          takes(2), reaches(0, true);
          ensure(is_scatter(statement), "a scatter to have a scattered dimension");
          ensure(it.reduction || statement.body[instruction.inputs[0]].dtype == instruction.dtype,
                 "a scattered value to have its operand's dtype");
        },
        [&](inst::Prefetch it) { reaches(it.operand, true); },
        [&](inst::Store it) {
          reaches(it.operand, true);
          ensure(input().dtype == instruction.dtype, "a stored value to have its operand's dtype");
          ensure(!core::overlaps_itself(statement.domain.sizes,
                                        statement.operands[it.operand].strides),
                 "each index to store an element of its own");
        },
        [&](inst::Reduce) {
          takes(1);
          reaches(0, true);
          ensure(is_reduction(statement), "a reduction to have a reduced dimension");
          ensure(instruction.dtype != DType::bool_, "bools to be reduced as integers");
        });
  }

  const Program& program_;
  std::vector<bool> has_values_;  ///< for each buffer, after the statements so far
};

}  // namespace

void verify(const Program& program) {
  Verifier verifier(program);
  for (std::size_t i = 0; i < program.statements.size(); ++i) {
    core::in_context(fmt::format("loop {}", i + 1),
                     [&] { verifier.verify(program.statements[i]); });
  }
  for (const TensorValue& output : program.outputs) verifier.verify(output);
}

}  // namespace ridgeline::ir
