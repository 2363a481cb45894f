#include "backend/cuda/plan/grid_plan.h"

#include "core/fail.h"
#include "ir/queries.h"
#include "passes/domain.h"

namespace ridgeline::cuda {

using ir::Access;

const ir::Instruction* GridSpec::Stage::reduce() const {
  const auto found = std::ranges::find_if(body, &ir::Instruction::as<ir::inst::Reduce>);
  return found != body.end() ? &*found : nullptr;
}

bool GridSpec::Stage::loads(std::size_t operand) const {
  return std::ranges::any_of(body, [&](const ir::Instruction& it) {
    return it.as<ir::inst::Load>() && references(it).operand == operand;
  });
}

bool GridSpec::Stage::writes(std::size_t operand) const {
  return std::ranges::any_of(body, [&](const ir::Instruction& it) {
    return is_write(it) && (it.as<ir::inst::Store>() ? references(it).operand : result) == operand;
  });
}

void GridSpec::Stage::renumber(const std::function<std::size_t(std::size_t)>& position_of) {
  ir::renumber(body, position_of);
  if (reduce() != nullptr) result = position_of(result);
}

// Granlund and Montgomery's method (1994).
Divisor make_divisor(std::uint64_t d, int bits) {
  __extension__ using Wide = unsigned __int128;
  const std::uint64_t shift = std::bit_width(d - 1);
  return {static_cast<std::uint64_t>((((Wide{1} << shift) - d) << bits) / d + 1), shift};
}

GridPlan start_plan(ir::Domain domain, ir::Accesses operands, const backend::Hardware& hardware) {
  passes::simplify(domain, operands);
  GridPlan plan{.spec = {}, .operands = std::move(operands), .sizes = domain.sizes};
  if (parallel_rank(domain) == 0) {
    plan.sizes.insert(plan.sizes.begin(), 1);
    for (Access& access : plan.operands) access.strides.insert(access.strides.begin(), 1);
  }
  plan.spec.wide = core::numel(plan.sizes) > hardware.narrow_elements;
  for (const Access& access : plan.operands) {
    plan.spec.operands.push_back({.dtype = access.dtype(), .indexed = access.indexed() != nullptr});
    const core::Extent reach = core::extent(plan.sizes, access.strides);
    plan.spec.wide |= std::max(-reach.begin, reach.end) > hardware.narrow_elements;
  }
  return plan;
}

std::vector<ItemAxis> outer_axes(const GridPlan& plan, std::size_t skipped) {
  std::vector<ItemAxis> axes;
  for (std::size_t d = 0; d + 1 < plan.sizes.size(); ++d) {
    if (d != skipped) axes.push_back({d, plan.sizes[d]});
  }
  return axes;
}

int aligned_lanes(const GridPlan& plan, std::size_t dim, std::int64_t limit) {
  for (const Access& access : plan.operands) {
    if (!access.memory() || access.strides[dim] != 1) continue;
    // A sequential grid writes its results once, so a vector of those may take several accesses.
    if (plan.spec.kind != GridSpec::Kind::sequential || &access != plan.operands.data())
      limit = std::min(limit, widest_access_bytes / itemsize(access.dtype()));
    for (std::size_t d = 0; d < plan.sizes.size(); ++d) {
      if (d == dim) continue;
      const std::int64_t bits = (plan.sizes[d] > 1 ? access.strides[d] : 0) | plan.sizes[dim];
      limit = std::min(limit, bits & -bits);
    }
  }
  return power_of_two_up_to(limit);
}

bool is_strided(const GridPlan& plan) {
  return std::ranges::any_of(plan.operands, [](const Access& it) {
    return it.memory() && std::abs(it.strides.back()) > 1;
  });
}

void set_stride_kinds(GridPlan& plan) {
  for (std::size_t k = 0; k < plan.operands.size(); ++k) {
    const std::int64_t stride = plan.operands[k].strides.back();
    GridSpec::Operand& operand = plan.spec.operands[k];
    if (stride == 1 && !operand.indexed) operand.stride_kind = StrideKind::unit;
    if (stride == 0) operand.stride_kind = StrideKind::fixed;
  }
}

void finish_plan(GridPlan& plan, const std::vector<ItemAxis>& axes, std::int64_t columns,
                 std::size_t row_dim) {
  plan.spec.rank = static_cast<int>(axes.size());
  const GridParameters at(plan.spec);
  if (at.count() > GridParameters::most) {
    fail<ValueError>(
        "{} tensors whose {} dimensions do not merge are too many for one GPU kernel; make some "
        "contiguous",
        plan.operands.size(), plan.sizes.size());
  }
  std::vector<std::uint64_t>& words = plan.parameters;
  words.resize(at.count());
  std::int64_t items = axes.front().size;
  for (std::size_t d = 1; d < axes.size(); ++d) {
    const Divisor divisor = make_divisor(axes[d].size, plan.spec.wide ? 64 : 32);
    words[at.divisor(d)] = axes[d].size;
    words[at.divisor(d) + 1] = divisor.multiplier;
    words[at.divisor(d) + 2] = divisor.shift;
    items *= axes[d].size;
  }
  words[at.items()] = items;
  words[at.columns()] = columns;
  words[at.rows()] = plan.sizes[row_dim];
  for (std::size_t k = 0; k < plan.operands.size(); ++k) {
    const Dims& strides = plan.operands[k].strides;
    for (std::size_t d = 0; d < axes.size(); ++d) {
      words[at.stride(k, d)] = strides[axes[d].dim] * static_cast<std::uint64_t>(axes[d].step);
    }
    words[at.stride(k, axes.size())] = strides.back();
    words[at.stride(k, axes.size() + 1)] = strides[row_dim];
    if (const ir::Indexed* const indexed = plan.operands[k].indexed()) {
      words[at.indexed(k)] = indexed->size;
      words[at.indexed(k) + 1] = indexed->stride;
    }
  }
  plan.blocks = std::max<std::int64_t>(1, core::ceil_div(items, plan.spec.items_per_block()));
}

}  // namespace ridgeline::cuda
