#include "embed/probes.h"

#include <cmath>

#include "core/fail.h"
#include "ir/queries.h"

namespace ridgeline::embed {
namespace {

using ir::Operation;

constexpr std::int64_t first_size = 3;
/// Far beyond any memory, and far enough from 2^63 that no offset overflows.
constexpr double most_elements = 0x1p40;

bool have_same_form(const ir::Statement& a, const ir::Statement& b) {
  const auto same_start = [](const ir::Access& first, const ir::Access& second) {
    return first.source == second.source && first.offset == second.offset;
  };
  return a.body == b.body && a.words == b.words && a.domain.innermost == b.domain.innermost &&
         a.domain.sizes.size() == b.domain.sizes.size() &&
         std::ranges::equal(a.operands, b.operands, same_start);
}

/// Whether the numbers that the statements use are the same, and come about in the same way.
bool have_same_numbers(const ir::Program& a, const ir::Program& b) {
  const auto agrees = [&](std::int32_t slot) {
    return a.numbers.initial_values()[slot].identical(b.numbers.initial_values()[slot]);
  };
  const auto has_same_inputs = [&](const numbers::Step& it) {
    return agrees(it.a) && agrees(it.b);
  };
  return a.numbers.initial_values().size() == b.numbers.initial_values().size() &&
         std::ranges::equal(a.numbers.steps(), b.numbers.steps()) &&
         std::ranges::all_of(a.numbers.steps(), has_same_inputs) &&
         std::ranges::all_of(used_slots(a), agrees);
}

bool have_same_form(const Lowered& first, const Lowered& second) {
  const ir::Program& a = first.program;
  const ir::Program& b = second.program;
  const auto same_view = [](const auto& x, const auto& y) {
    return x.dtype == y.dtype && x.layout.rank() == y.layout.rank();
  };
  const auto same_statement = [](const auto& x, const auto& y) { return have_same_form(x, y); };
  return std::ranges::equal(a.buffers, b.buffers, same_view) &&
         std::ranges::equal(a.outputs, b.outputs, same_view) &&
         std::ranges::equal(a.outputs, b.outputs, {}, &ir::TensorValue::buffer,
                            &ir::TensorValue::buffer) &&
         std::ranges::equal(a.statements, b.statements, same_statement) &&
         std::ranges::equal(first.folded, second.folded, {}, &ir::Folded::operation,
                            &ir::Folded::operation);
}

/// Whether a result that is a monomial at the extremes is the same one in between.
bool is_monotonic(Operation operation) {
  using enum Operation;
  constexpr Operation all[] = {add,
                               subtract,
                               multiply,
                               negate,
                               magnitude,
                               minimum,
                               maximum,
                               floor_divide,
                               truncated_divide,
                               less,
                               less_equal,
                               greater,
                               greater_equal,
                               to_int,
                               to_bool,
                               python_add,
                               python_subtract,
                               python_multiply,
                               python_negate,
                               python_magnitude,
                               python_floor_divide,
                               python_less,
                               python_less_equal,
                               python_greater,
                               python_greater_equal,
                               exact,
                               from_front,
                               forward_bound,
                               backward_bound,
                               is_up_to,
                               slice_length};
  return std::ranges::count(all, operation) > 0;
}

bool tests_equality(Operation operation) {
  using enum Operation;
  return operation == equal || operation == not_equal || operation == python_equal ||
         operation == python_not_equal;
}

}  // namespace

Probes::Probes(const Signature& signature, Dims sizes, std::span<const std::size_t> open,
               const Lower& lower)
    : signature_(signature), open_(open.begin(), open.end()) {
  const auto with = [&](std::int64_t all, std::size_t position, std::int64_t one) {
    for (const std::size_t i : open) sizes[i] = i == position ? one : all;
    return sizes;
  };
  try {
    probes_.push_back({with(first_size, 0, first_size), lower(with(first_size, 0, first_size))});
  } catch (const Error& error) {
    // A kernel that takes only multiples of some number must not seem to take nothing.
    const auto lowers = [&](std::size_t i) {
      return core::succeeds([&] { lower(with(first_size, i, round_size)); });
    };
    if (std::ranges::none_of(open, lowers)) throw;
    fail<NotRows>("with {}: {}", signature.describe(with(first_size, 0, first_size)), error.what());
  }
  if (open.empty()) return;
  for (const std::size_t i : open) add(with(first_size, i, 2 * first_size), lower);
  add(with(2, 0, 2), lower);
  most_rows_ = find_most_rows();
  for (const std::size_t i : open) add(with(2, i, most_rows_ >> (open.size() - 1)), lower);
  check_arithmetic();
}

void Probes::add(Dims sizes, const Lower& lower) {
  try {
    Lowered lowered = lower(sizes);
    probes_.push_back({std::move(sizes), std::move(lowered)});
  } catch (const Error& error) {
    fail<NotRows>("with {}: {}", signature_.describe(sizes), error.what());
  }
  if (!have_same_form(probes_.front().lowered, probes_.back().lowered))
    fail<NotRows>("it is reduced, sliced, joined or indexed, or the kernel's work depends on it");
  if (!have_same_numbers(program(), probes_.back().lowered.program))
    fail<NotRows>("the kernel computes with it");
}

/// The largest tensor may have `most_elements`.
std::int64_t Probes::find_most_rows() const {
  double factor = 1;
  int power = 1;
  for (std::size_t b = 0; b < program().buffers.size(); ++b) {
    const Monomial count =
        fit([&](const auto& it) { return core::numel(it.buffers[b].layout.sizes); });
    if (count.powers != 0) factor = std::max(factor, static_cast<double>(count.factor));
    for (const std::size_t i : open_) power = std::max(power, count.power_of(i));
  }
  const double limit = std::pow(most_elements / factor, 1.0 / power);
  return std::max(static_cast<std::int64_t>(limit), std::int64_t{2} << open_.size());
}

std::optional<Monomial> Probes::try_fit(
    const std::function<std::int64_t(const Lowered&)>& get) const {
  Monomial result{get(probes_.front().lowered)};
  const std::int64_t first = result.factor;
  for (std::size_t k = 0; k < open_.size() && first != 0; ++k) {
    for (std::int64_t growth = get(probes_[k + 1].lowered) / first; growth > 1; growth /= 2) {
      result.powers += Word{1} << 8 * open_[k];
      result.factor /= first_size;
    }
  }
  const auto agrees = [&](const Probe& it) {
    return result.at(it.sizes.data()) == get(it.lowered);
  };
  return std::ranges::all_of(probes_, agrees) ? std::optional(result) : std::nullopt;
}

Monomial Probes::fit(const std::function<std::int64_t(const ir::Program&)>& get) const {
  const std::optional<Monomial> found = try_fit([&](const Lowered& it) { return get(it.program); });
  if (!found) fail<NotRows>("the kernel has a size that is no multiple of it");
  return *found;
}

bool Probes::covers(Monomial a, Monomial b) const {
  return std::ranges::all_of(probes_, [&](const Probe& it) {
    return std::abs(a.at(it.sizes.data())) >= std::abs(b.at(it.sizes.data()));
  });
}

void Probes::check_arithmetic() const {
  for (std::size_t i = 0; i < probes_.front().lowered.folded.size(); ++i) {
    const ir::Folded& first = probes_.front().lowered.folded[i];
    const auto always = [&](const auto& holds) {
      return std::ranges::all_of(probes_,
                                 [&](const Probe& it) { return holds(it.lowered.folded[i]); });
    };
    if (always([&](const auto& it) { return it.a.identical(first.a) && it.b.identical(first.b); }))
      continue;
    const auto is_monomial = [&](Scalar ir::Folded::* part) {
      return always([&](const auto& it) { return !(it.*part).is_floating_point(); }) &&
             try_fit([&](const Lowered& it) { return (it.folded[i].*part).to_int(); });
    };
    const auto keeps_order = [&](const ir::Folded& it) {
      return (it.a.to_int() <=> it.b.to_int()) == (first.a.to_int() <=> first.b.to_int());
    };
    if (!is_monomial(&ir::Folded::a) || !is_monomial(&ir::Folded::b) ||
        !is_monomial(&ir::Folded::result) ||
        !(tests_equality(first.operation) ? always(keeps_order) : is_monotonic(first.operation)))
      fail<NotRows>("the kernel computes with it, or tests it");
  }
}

}  // namespace ridgeline::embed
