#include "ridgeline/lab/fuzzer.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/fail.h"
#include "lab/fuzzer/parameters.h"
#include "lab/fuzzer/values.h"

namespace ridgeline::lab {
namespace {

constexpr int most_attempts = 1000;

void check_tensor(const FuzzedTensor& tensor, std::span<const FuzzedParameter> parameters) {
  for (const auto* extents : {&tensor.size, &tensor.steps}) {
    for (const Extent& extent : *extents) {
      if (const auto* name = std::get_if<std::string>(&extent)) index_of(parameters, *name);
    }
  }
  if (tensor.dim_parameter) index_of(parameters, *tensor.dim_parameter);
  if (!(tensor.probability_contiguous >= 0 && tensor.probability_contiguous <= 1)) {
    fail<ValueError>("probability_contiguous is {}, not from 0 to 1",
                     tensor.probability_contiguous);
  }
  if (tensor.max_elements && tensor.min_elements > tensor.max_elements) {
    fail<ValueError>("min_elements {} is above max_elements {}", *tensor.min_elements,
                     *tensor.max_elements);
  }
}

void check_declaration(std::span<const FuzzedParameter> parameters,
                       std::span<const FuzzedTensor> tensors) {
  std::set<std::string_view> names;
  const auto claim = [&](std::string_view name) {
    if (!names.insert(name).second) fail<ValueError>("the name \"{}\" is used twice", name);
  };
  for (const FuzzedParameter& parameter : parameters) claim(parameter.name);
  check_parameters(parameters);
  for (const FuzzedTensor& tensor : tensors) {
    claim(tensor.name);
    core::in_context(fmt::format("tensor \"{}\"", tensor.name),
                     [&] { check_tensor(tensor, parameters); });
  }
}

/// The tensor's layout for these parameters, in row-major order.
FuzzedLayout shape_of(const FuzzedTensor& tensor, const ParameterValues& values) {
  const std::int64_t rank =
      tensor.dim_parameter ? values.integer(*tensor.dim_parameter) : std::ssize(tensor.size);
  if (rank < 0 || rank > max_rank) {
    fail<ValueError>("tensor \"{}\": rank {} is not from 0 to {}", tensor.name, rank, max_rank);
  }
  const auto resolve = [&](const std::vector<Extent>& extents, const char* kind, int least) {
    std::vector<std::int64_t> numbers(rank, 1);
    for (std::size_t i = 0; i < std::min(extents.size(), numbers.size()); ++i) {
      const auto* name = std::get_if<std::string>(&extents[i]);
      numbers[i] = name != nullptr ? values.integer(*name) : std::get<std::int64_t>(extents[i]);
      if (numbers[i] < least) {
        fail<ValueError>("tensor \"{}\": {} {} is below {}", tensor.name, kind, numbers[i], least);
      }
    }
    return numbers;
  };
  FuzzedLayout layout{tensor.name, tensor.dtype, resolve(tensor.size, "size", 0),
                      resolve(tensor.steps, "step", 1), std::vector<std::int64_t>(rank)};
  std::iota(layout.order.begin(), layout.order.end(), 0);
  return layout;
}

/// Stops at the largest value, which is beyond every limit, since rejected shapes may be huge.
std::uint64_t saturating_product(std::uint64_t product, Ints factors) {
  for (const std::int64_t factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product)) product = UINT64_MAX;
  }
  return product;
}

std::uint64_t allocated(const FuzzedLayout& layout, std::uint64_t for_each_element) {
  return saturating_product(saturating_product(for_each_element, layout.sizes), layout.steps);
}

/// The name of a limit that the layout breaks, or null.
const char* broken_limit(const FuzzedTensor& tensor, const FuzzedLayout& layout) {
  const std::uint64_t elements = saturating_product(1, layout.sizes);
  const auto exceeds = [](std::uint64_t value, std::optional<std::int64_t> limit) {
    return limit && std::cmp_greater(value, *limit);
  };
  if (std::cmp_less(elements, tensor.min_elements.value_or(0))) return "min_elements";
  if (exceeds(elements, tensor.max_elements)) return "max_elements";
  const std::uint64_t bytes = allocated(layout, itemsize(layout.dtype));
  return exceeds(bytes, tensor.max_allocation_bytes) ? "max_allocation_bytes" : nullptr;
}

/// A place in the sequence of cases.
struct Cursor {
  explicit Cursor(std::uint32_t seed) : random(seed), value_seed(random.up_to(INT64_MAX)) {}

  RandomState random;
  std::uint64_t value_seed;
  std::uint64_t value_offset = 0;
  std::int64_t index = 0;
};

}  // namespace

struct Fuzzer::State {
  /// Fills in the layouts, and returns what rejects the parameters or "" if nothing does.
  std::string objection(const ParameterValues& candidate,
                        std::vector<FuzzedLayout>& layouts) const {
    for (std::size_t i = 0; i < constraints.size(); ++i) {
      if (!constraints[i](candidate)) return fmt::format("constraint {}", i);
    }
    layouts.clear();
    for (const FuzzedTensor& tensor : tensors) {
      layouts.push_back(shape_of(tensor, candidate));
      if (const char* limit = broken_limit(tensor, layouts.back())) {
        return fmt::format("{} of tensor \"{}\"", limit, tensor.name);
      }
    }
    return "";
  }

  std::vector<FuzzedParameter> parameters;
  std::vector<FuzzedTensor> tensors;
  std::vector<Constraint> constraints;
  std::uint32_t seed;
  Cursor cursor{seed};
  std::shared_ptr<detail::ValueStream> values =
      std::make_shared<detail::ValueStream>(static_cast<std::uint32_t>(cursor.value_seed));
  std::int64_t attempts = 0;
  std::int64_t rejections = 0;
};

Fuzzer::Fuzzer(std::vector<FuzzedParameter> parameters, std::vector<FuzzedTensor> tensors,
               std::vector<Constraint> constraints, std::uint32_t seed)
    : state_(new State{std::move(parameters), std::move(tensors), std::move(constraints), seed}) {
  core::in_context("Fuzzer", [&] { check_declaration(state_->parameters, state_->tensors); });
}

Fuzzer::Fuzzer(Fuzzer&& other) noexcept = default;
Fuzzer& Fuzzer::operator=(Fuzzer&& other) noexcept = default;
Fuzzer::~Fuzzer() = default;

FuzzedCase Fuzzer::next() {
  State& state = *state_;
  Cursor cursor = state.cursor;  // A case that throws leaves the Fuzzer where it was.
  FuzzedCase drawn;
  drawn.index = cursor.index++;
  drawn.values_ = state.values;

  std::vector<ParameterDraw> draws(state.parameters.size());
  while (true) {
    for (std::size_t i = 0; i < draws.size(); ++i) {
      const FuzzedParameter& parameter = state.parameters[i];
      if (!parameter.strict || drawn.attempts == 0) draws[i] = sample(parameter, cursor.random);
    }
    drawn.parameters = resolve_aliases(state.parameters, draws);
    ++drawn.attempts;
    ++state.attempts;
    const std::string objection = state.objection(drawn.parameters, drawn.layouts_);
    if (objection.empty()) break;
    ++state.rejections;
    if (drawn.attempts == most_attempts) {
      fail<ValueError>("case {}: {} sets of parameters in a row were rejected, the last by {}",
                       drawn.index, most_attempts, objection);
    }
  }

  for (std::size_t i = 0; i < state.tensors.size(); ++i) {
    FuzzedLayout& layout = drawn.layouts_[i];
    const std::size_t rank = layout.order.size();
    if (cursor.random.real() > state.tensors[i].probability_contiguous && rank > 1) {
      while (std::ranges::is_sorted(layout.order)) layout.order = cursor.random.permutation(rank);
    }
    drawn.value_offsets_.push_back(cursor.value_offset);
    const std::uint64_t words =
        allocated(layout, detail::ValueStream::words_for_element(layout.dtype));
    cursor.value_offset += std::min(words, UINT64_MAX - cursor.value_offset);
  }
  state.cursor = cursor;
  return drawn;
}

FuzzedCase Fuzzer::at(std::int64_t index) {
  if (index < 0) fail<IndexError>("Fuzzer: index {} is negative", index);
  if (index < state_->cursor.index) state_->cursor = Cursor(state_->seed);
  return core::in_context("Fuzzer", [&] {
    while (state_->cursor.index < index) next();
    return next();
  });
}

std::vector<FuzzedCase> Fuzzer::take(std::int64_t count) {
  if (count < 0) fail<ValueError>("Fuzzer: cannot take {} cases", count);
  std::vector<FuzzedCase> cases;
  while (std::ssize(cases) < count) cases.push_back(at(std::ssize(cases)));
  return cases;
}

double Fuzzer::rejection_rate() const {
  return static_cast<double>(state_->rejections) /
         static_cast<double>(std::max<std::int64_t>(state_->attempts, 1));
}

std::uint32_t Fuzzer::seed() const { return state_->seed; }
std::uint64_t Fuzzer::value_seed() const { return state_->cursor.value_seed; }

const FuzzedLayout& FuzzedCase::layout(std::string_view name) const {
  const auto found = std::ranges::find(layouts_, name, &FuzzedLayout::name);
  if (found == layouts_.end()) fail<ValueError>("Fuzzer: no tensor is named \"{}\"", name);
  return *found;
}

Tensor FuzzedCase::tensor(std::string_view name) const {
  const FuzzedLayout& chosen = layout(name);
  const std::uint64_t offset = value_offsets_[&chosen - layouts_.data()];
  // The stream can only be walked, at about a word a nanosecond.
  if (offset > std::uint64_t{1} << 40) {
    fail<ValueError>(
        "Fuzzer: case {}: its values follow those of more than 2^40 elements; set max_elements",
        index);
  }
  return chosen.arrange(values_->draw(offset, chosen.allocation_sizes(), chosen.dtype));
}

}  // namespace ridgeline::lab
