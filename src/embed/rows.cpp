#include "embed/rows.h"

#include "core/fail.h"
#include "ir/print.h"
#include "ir/queries.h"

namespace ridgeline::embed {
namespace {

bool is_constant(Monomial it) { return it.powers == 0; }

Monomial operator*(Monomial a, Monomial b) {
  const Word factor = a.factor * b.factor;
  return {factor, factor == 0 ? 0 : a.powers + b.powers};
}

std::optional<Monomial> quotient(Monomial a, Monomial b) {
  for (std::size_t i = 0; i < max_sizes; ++i) {
    if (a.power_of(i) < b.power_of(i)) return std::nullopt;
  }
  if (a.factor % b.factor != 0) return std::nullopt;
  return Monomial{a.factor / b.factor, a.powers - b.powers};
}

}  // namespace

/// One dimension of a statement's domain, or of a buffer's layout.
struct Rows::Loop {
  Monomial size;
  std::vector<Monomial> strides{};  ///< in elements, for each operand

  bool varies() const { return !is_constant(size) || !std::ranges::all_of(strides, is_constant); }
};

/// Loops that are divided into the rows' dimensions and the rest.
struct Rows::Split {
  /// For each operand, and for each of the rows' dimensions. They are 0 along one that it lacks.
  std::vector<std::vector<Monomial>> steps;
  /// Whether it has the last of those, which is then the first here, with a size of 1.
  bool grows = false;
  Dims sizes{};
  std::vector<Dims> strides{};  ///< for each operand
};

Rows::Target Rows::Target::of(const ir::Access& access) {
  const std::optional<std::int32_t> buffer = ir::buffer_of(access);
  return {!buffer, buffer ? *buffer : std::get<ir::Counted>(access.source).start_slot};
}

Rows::Rows(const ir::Graph& graph, const Probes& probes)
    : graph_(graph), probes_(probes), row_(probes.program()) {
  choose_sizes();
  for (std::size_t i = 0; i < row_.statements.size(); ++i) add_statement(i);
  for (const auto& [target, reach] : reaches_) {
    if (!target.is_count) add_buffer(target.position, reach);
  }
  merge_dimensions();
}

std::vector<Rows::Loop> Rows::loops_of(std::size_t statement) const {
  const ir::Statement& first = probes_.program().statements[statement];
  std::vector<Loop> loops(first.domain.sizes.size());
  for (std::size_t d = 0; d < loops.size(); ++d) {
    loops[d].size =
        probes_.fit([&](const auto& it) { return it.statements[statement].domain.sizes[d]; });
    loops[d].strides.resize(first.operands.size());
    // The strides of a dimension with one index mean nothing.
    for (std::size_t k = 0; k < first.operands.size() && first.domain.sizes[d] > 1; ++k) {
      loops[d].strides[k] = probes_.fit(
          [&](const auto& it) { return it.statements[statement].operands[k].strides[d]; });
    }
  }
  if (!is_parallel(first.domain) && loops.back().varies()) {
    fail<NotRows>("{} works along it, or along a dimension outside it",
                  ir::operator_names(graph_, first));
  }
  return loops;
}

/// Takes them from the statement that has the most, with each open size as a dimension by itself.
void Rows::choose_sizes() {
  std::vector<Loop> finest;
  const auto rank_of = [](const std::vector<Loop>& loops) {
    int powers = 0;
    for (const Loop& loop : loops) {
      for (std::size_t i = 0; i < max_sizes; ++i) powers += loop.size.power_of(i);
    }
    return std::pair(powers, loops.size());
  };
  for (std::size_t i = 0; i < row_.statements.size(); ++i) {
    std::vector<Loop> loops = loops_of(i);
    std::erase_if(loops, [](const Loop& it) { return !it.varies(); });
    if (rank_of(loops) > rank_of(finest)) finest = std::move(loops);
  }
  std::ranges::stable_sort(finest, std::greater(),
                           [&](const Loop& it) { return probes_.first_value(it.strides[0]); });
  for (const Loop& loop : finest) {
    for (std::size_t i = 0; i < max_sizes; ++i)
      sizes_.insert(sizes_.end(), loop.size.power_of(i), Monomial{1, Word{1} << 8 * i});
    if (loop.size.factor > 1 && !std::ranges::all_of(loop.strides, is_constant))
      sizes_.push_back({loop.size.factor});
  }
  if (sizes_.empty()) sizes_.push_back({1});
}

/// Any way to divide a loop's size among the rows' dimensions gives the same indices. Whether all
/// statements have chosen the same way shows in their steps.
std::optional<Rows::Split> Rows::split(std::vector<Loop> loops) const {
  const std::size_t operands = loops.empty() ? 0 : loops[0].strides.size();
  Split result{{operands, std::vector<Monomial>(sizes_.size())}};
  std::vector<Loop*> varying;
  for (Loop& loop : loops) {
    if (loop.varies()) varying.push_back(&loop);
  }
  std::ranges::stable_sort(varying, std::greater(),
                           [&](const Loop* it) { return probes_.first_value(it->strides[0]); });
  std::vector<bool> is_taken(sizes_.size(), false);
  for (Loop* const loop : varying) {
    for (std::size_t r = 0; r < sizes_.size() && loop->varies(); ++r) {
      const std::optional<Monomial> rest = quotient(loop->size, sizes_[r]);
      if (is_taken[r] || !rest) continue;
      is_taken[r] = true;
      loop->size = *rest;
      for (std::size_t k = 0; k < operands; ++k) result.steps[k][r] = loop->strides[k] * *rest;
      if (*rest == Monomial{1}) loop->strides.assign(operands, {});
    }
    if (loop->varies()) return std::nullopt;
  }
  result.grows = is_taken.back();
  if (result.grows) {
    Loop& last = *loops.insert(loops.begin(), Loop{{1}});
    for (const std::vector<Monomial>& steps : result.steps) last.strides.push_back(steps.back());
    if (last.varies()) return std::nullopt;
  }
  result.strides.resize(operands);
  for (const Loop& loop : loops) {
    result.sizes.push_back(loop.size.factor);
    for (std::size_t k = 0; k < operands; ++k) result.strides[k].push_back(loop.strides[k].factor);
  }
  return result;
}

void Rows::add_statement(std::size_t position) {
  ir::Statement& statement = row_.statements[position];
  const std::vector<Loop> loops = loops_of(position);
  const auto refuse = [&] {
    fail<NotRows>("{} goes through it otherwise than the rest of the kernel",
                  statement.nodes.empty() ? "an output" : ir::operator_names(graph_, statement));
  };
  std::optional<Split> parts;
  if (std::ranges::any_of(loops, &Loop::varies)) {
    parts = split(loops);
    if (!parts) refuse();
    statement.domain.sizes = parts->sizes;
    if (parts->grows) growing_statements_.push_back(position);
  }
  for (std::size_t k = 0; k < statement.operands.size(); ++k) {
    ir::Access& access = statement.operands[k];
    Reach own{std::vector<Monomial>(sizes_.size()), {}};
    if (parts) {
      access.strides = parts->strides[k];
      for (std::size_t r = 0; r < sizes_.size(); ++r)
        own.steps[r] = parts->steps[k][r] * Monomial{access.unit()};
    }
    if (access.memory()) own.first_row = ir::byte_extent(statement.domain.sizes, access);
    Reach& reach = reaches_.emplace(Target::of(access), own).first->second;
    if (reach.steps != own.steps) refuse();
    reach.first_row = {std::min(reach.first_row.begin, own.first_row.begin),
                       std::max(reach.first_row.end, own.first_row.end)};
    reach.is_written |= k < statement.write_count;
  }
}

bool Rows::is_private(std::int32_t buffer) const {
  return !row_.buffers[buffer].is_external() &&
         std::ranges::count(row_.outputs, buffer, &ir::TensorValue::buffer) == 0;
}

void Rows::add_buffer(std::int32_t position, const Reach& reach) {
  // What is written must have a part for each row. An intermediate value may be the same along a
  // dimension, since each piece computes it again.
  std::vector<std::size_t> moving;
  for (std::size_t r = 0; r < sizes_.size() && reach.is_written; ++r) {
    if (reach.steps[r].factor != 0) {
      moving.push_back(r);
    } else if (sizes_[r] != Monomial{1} && !is_private(position)) {
      fail<NotRows>("the kernel also writes a tensor that lacks it");
    }
  }
  std::ranges::sort(moving, {},
                    [&](std::size_t r) { return std::abs(probes_.first_value(reach.steps[r])); });
  Monomial inner{reach.first_row.end - reach.first_row.begin};
  for (const std::size_t r : moving) {
    if (!probes_.covers(reach.steps[r], inner)) fail<NotRows>("one row reads or writes another");
    inner = reach.steps[r] * sizes_[r];
  }

  ir::Buffer& buffer = row_.buffers[position];
  std::vector<Loop> loops;
  for (std::size_t d = 0; d < buffer.layout.sizes.size(); ++d) {
    const auto fit = [&](Dims Layout::* part) {
      return probes_.fit([&](const auto& it) { return (it.buffers[position].layout.*part)[d]; });
    };
    loops.push_back(
        {fit(&Layout::sizes), {buffer.layout.sizes[d] > 1 ? fit(&Layout::strides) : Monomial{}}});
  }
  if (std::ranges::none_of(loops, &Loop::varies)) return;
  const std::optional<Split> parts = split(loops);
  const Monomial item{itemsize(buffer.dtype)};
  if (!parts ||
      !std::ranges::equal(parts->steps[0], reach.steps, {}, [&](Monomial it) { return it * item; }))
    fail<NotRows>("the kernel goes through a tensor otherwise than its rows lie");
  buffer.layout = {parts->sizes, parts->strides[0]};
  if (parts->grows) growing_buffers_.push_back(position);
}

void Rows::merge_dimensions() {
  for (std::size_t r = sizes_.size() - 1; r-- > 0;) {
    const auto continues = [&](const auto& entry) {
      const std::vector<Monomial>& steps = entry.second.steps;
      return steps[r] == steps[r + 1] * sizes_[r + 1];
    };
    if (!std::ranges::all_of(reaches_, continues)) continue;
    const auto outer = static_cast<std::ptrdiff_t>(r);
    sizes_[r + 1] = sizes_[r] * sizes_[r + 1];
    sizes_.erase(sizes_.begin() + outer);
    for (auto& [target, reach] : reaches_) reach.steps.erase(reach.steps.begin() + outer);
  }
}

ir::Program Rows::piece(std::int64_t count) const {
  ir::Program program = row_;
  for (const std::size_t i : growing_statements_) program.statements[i].domain.sizes[0] = count;
  for (const std::int32_t i : growing_buffers_) program.buffers[i].layout.sizes[0] = count;
  for (ir::TensorValue& output : program.outputs)
    output.layout = program.buffers[output.buffer].layout;
  return program;
}

}  // namespace ridgeline::embed
