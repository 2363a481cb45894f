#include "lab/cases/problem.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <valarray>

#include "core/fail.h"
#include "lab/cases/copies.h"
#include "lab/cases/differences.h"
#include "lab/cases/tolerance.h"
#include "lab/cases/variations.h"
#include "ridgeline/factories.h"

namespace ridgeline::lab {
namespace {

using detail::Result;

/// An honest kernel may be off by this many times what rounding its inputs does to the reference.
constexpr double rounding_allowance = 32;

Tensor dense_copy(const Tensor& tensor) {
  Tensor copy = empty(tensor.sizes(), tensor.dtype());
  core::plain_copy(copy, tensor);
  return copy;
}

/// A plain number has no dtype, so it meets a single element by value.
std::pair<Tensor, Tensor> in_one_type(const Result& actual, const Result& expected) {
  const Tensor& a = actual.tensor;
  const Tensor& b = expected.tensor;
  if ((!actual.is_number && !expected.is_number) || a.numel() != 1 || b.numel() != 1) return {a, b};
  const DType dtype = is_floating_point(a.dtype()) || is_floating_point(b.dtype()) ? DType::float64
                      : a.item().exceeds_int64() || b.item().exceeds_int64()       ? DType::uint64
                                                                                   : DType::int64;
  return {full({}, core::convert(dtype, a.item()), dtype),
          full({}, core::convert(dtype, b.item()), dtype)};
}

std::valarray<double> values_of(const Tensor& tensor) {
  std::valarray<double> values(tensor.numel());
  std::size_t index = 0;
  for_each_value(tensor, [&](double value) { values[index++] = value; });
  return values;
}

bool is_number(const Result& result) { return result.is_number; }

/// What the wrong elements have in common, if anything.
std::string likely_cause(const Tensor& actual, const Tensor& expected, Tolerance allowed,
                         DType precision) {
  const DType dtype = actual.dtype();
  bool are_poison = true;
  bool are_zeros = true;
  double worst = 0;
  for_each_difference(actual, expected, allowed, [&](std::int64_t /*index*/, auto* a, auto* b) {
    const double got = core::load(dtype, a).to_double();
    const double right = core::load(dtype, b).to_double();
    are_poison &= is_poison(a, itemsize(dtype));
    are_zeros &= got == 0;
    const double error = std::abs(got - right) / std::max(std::abs(right), 1e4 * allowed.absolute);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  });
  if (are_poison) return std::string(unwritten_elements);
  if (are_zeros && actual.numel() > 1) return "; all of these are zeros, so it may skip them";
  if (!is_floating_point(precision) || worst > 0.02) return "";
  return std::string(small_errors);
}

}  // namespace

Returned results_of(const CaseContents& contents, Tensors operands, Returned returned) {
  const std::vector<Tensor> written = contents.written(operands);
  Returned results;
  for (const Tensor& operand : written) results.push_back({operand});
  for (Result& result : returned) {
    const auto is_it = [&](const Tensor& operand) { return is_same_view(operand, result.tensor); };
    if (std::ranges::none_of(written, is_it)) results.push_back(std::move(result));
  }
  return results;
}

Problem::Problem(const CaseContents& contents, std::vector<Tensor> operands, double slack)
    : contents_(contents), operands_(std::move(operands)), slack_(slack) {
  if (!contents.reference) return;
  Returned results = run_reference(operands_, Poison::nan);
  if (results.empty()) fail<ValueError>("it returns no array or number, and no operand is written");
  const std::size_t written = contents.written(operands_).size();
  for (std::size_t i = 0; i < results.size(); ++i) {
    // A reference may give the same memory again at its next call.
    const bool is_kept = i >= written && is_seen_by_others(results[i].tensor);
    const Tensor& returned = results[i].tensor;
    expected_.push_back(
        {{is_kept ? dense_copy(returned) : returned, results[i].is_number}, returned});
  }
  require_all_written(results);
}

Returned Problem::answer() const {
  Returned results;
  for (const Expected& one : expected_) results.push_back(one.result);
  return results;
}

Returned Problem::run_reference(Tensors operands, Poison pattern) const {
  const std::vector<Tensor> scratch = copy_operands(operands, 1, margin_bytes).copies[0];
  for (const Tensor& output : contents_.separate_outputs(scratch)) poison(output, pattern);
  return results_of(contents_, scratch, contents_.reference(scratch));
}

void Problem::require_all_written(const Returned& results) const {
  const auto count_poison = [](const Tensor& a, const Tensor& b, bool must_differ) {
    const std::int64_t width = itemsize(a.dtype());
    std::int64_t count = 0;
    for_each_pair(a, b, [&](std::byte* first, std::byte* second) {
      count += *first == static_cast<std::byte>(Poison::nan) && is_poison(first, width) &&
               is_poison(second, width) && (!must_differ || *first != *second);
    });
    return count;
  };
  Returned again;
  std::size_t result = 0;
  for (const auto& [name, role] : contents_.uses) {
    if (role == Role::input) continue;
    const Tensor& output = results[result++].tensor;
    if (role != Role::output || count_poison(output, output, false) == 0) continue;
    // The poison may be the right answer, and then a second poison is overwritten too.
    if (again.empty()) again = run_reference(operands_, Poison::large);
    if (const std::int64_t count = count_poison(output, again[result - 1].tensor, true);
        count > 0) {
      fail<ValueError>(
          "it leaves {} of the {} elements of {} unwritten; declare an operand that is written in "
          "part as updated",
          count, output.numel(), name);
    }
  }
}

bool Problem::changes_nothing(Tensors operands, const Returned& results) const {
  return contents_.separate_outputs(operands).empty() &&
         std::ranges::equal(results, contents_.written(operands), have_same_bytes, &Result::tensor);
}

void Problem::require_some_effect() const {
  const Returned results = answer();
  if (results.empty() || !changes_nothing(operands_, results)) return;
  // Sorting what is sorted changes nothing either, but it would change noise.
  const std::vector<Tensor> noise = host_copy(operands_);
  std::mt19937_64 random;
  for (const Tensor& operand : contents_.written(noise)) {
    if (!is_floating_point(operand.dtype()) || operand.numel() == 0)
      return;  // They may be indices.
    for_each_pair(operand, operand, [&](std::byte* element, std::byte* /*same*/) {
      const std::uint64_t bits = random();
      std::memcpy(element, &bits, itemsize(operand.dtype()));
    });
  }
  try {
    if (!changes_nothing(noise, run_reference(noise, Poison::nan))) return;
  } catch (const std::exception&) {
    return;  // It looks at the values, at least.
  }
  fail<ValueError>("it returns nothing and writes nothing");
}

std::optional<std::string> Problem::weakness() const {
  const Returned results = answer();
  if (results.empty() || results[0].tensor.numel() == 0) return {};
  if (results.size() == contents_.written(operands_).size() &&
      contents_.separate_outputs(operands_).empty() && !contents_.checker &&
      !fault_in(results_of(contents_, host_copy(operands_), {}))) {
    return "the reference changes nothing beyond the tolerance, so doing nothing would pass";
  }
  if (!contents_.tolerance || contents_.tolerance->absolute == 0) return {};
  for (const auto& [tensor, is_number] : results) {
    double most = 0;
    for_each_value(tensor, [&](double value) { most = std::max(most, std::abs(value)); });
    if (is_floating_point(tensor.dtype()) && most > 0 && most <= contents_.tolerance->absolute)
      return "the absolute tolerance exceeds all of a result, so zeros would pass";
  }
  return {};
}

Returned Problem::comparable(Returned results) const {
  const auto is_expected_number = [](const Expected& one) { return one.result.is_number; };
  if (results.size() > expected_.size() && std::ranges::none_of(expected_, is_expected_number))
    std::erase_if(results, is_number);
  return results;
}

/// A number that was computed from floats narrower than float64 has no more digits than float32.
DType Problem::precision_of(const Result& expected) const {
  const DType dtype = expected.tensor.dtype();
  const auto is_narrow = [](const Tensor& operand) {
    return is_floating_point(operand.dtype()) && operand.dtype() != DType::float64;
  };
  return expected.is_number && dtype == DType::float64 && std::ranges::any_of(operands_, is_narrow)
             ? DType::float32
             : dtype;
}

Tolerance Problem::tolerance_of(std::size_t result) const {
  Expected& expected = expected_[result];
  if (!expected.tolerance) {
    expected.tolerance = contents_.tolerance ? *contents_.tolerance
                                             : default_tolerance(expected.result.tensor,
                                                                 precision_of(expected.result));
  }
  return {slack_ * expected.tolerance->relative, slack_ * expected.tolerance->absolute};
}

/// A result that is what remains of a cancellation has fewer good digits than its size suggests.
/// Running the reference on inputs that are rounded another way shows how many.
void Problem::allow_for_rounding(std::size_t result) const {
  Expected& expected = expected_[result];
  const Tensor& right = expected.result.tensor;
  const DType dtype = right.dtype();
  if (contents_.tolerance || !is_floating_point(dtype) ||
      std::exchange(expected.allows_for_rounding, true)) {
    return;
  }
  double movement = 0;
  // A few elements may all stay as they are by chance, so they get more tries.
  for (int seed = right.numel() < 100 ? 8 : 1; seed > 0; --seed) {
    double sum = 0;
    try {
      const Tensor moved = run_reference(rounded_otherwise(contents_, operands_, seed), Poison::nan)
                               .at(result)
                               .tensor;
      check_same_type(moved, right);
      for_each_pair(moved, right, [&](std::byte* a, std::byte* b) {
        const double change = core::load(dtype, a).to_double() - core::load(dtype, b).to_double();
        sum += std::isfinite(change) ? std::abs(change) : 0;
      });
    } catch (const std::exception&) {
      return;  // The case cannot take those values.
    }
    movement = std::max(movement, sum / right.numel());
  }
  const double widest = widest_absolute_tolerance(right, precision_of(expected.result));
  expected.tolerance->absolute =
      std::max(expected.tolerance->absolute, std::min(rounding_allowance * movement, widest));
}

/// An optimiser's step may be smaller than the tolerance, and leaving it out is still wrong. Such
/// steps add up when they are repeated. Mere rounding, as in normalising what is normalised, does
/// not.
std::optional<std::string> Problem::omitted_update(std::size_t result, const Tensor& actual) const {
  const std::vector<Tensor> written = contents_.written(operands_);
  if (contents_.tolerance || result >= written.size() ||
      overlaps_any(written[result], contents_.separate_outputs(operands_))) {
    return {};
  }
  const auto moves_to = [start = values_of(sample_of(written[result]))](const Tensor& end) {
    return std::valarray<double>(values_of(sample_of(end)) - start);
  };
  const auto count = [](const std::valarray<bool>& flags) {
    return std::ranges::count(flags, true);
  };
  const std::valarray<double> step = moves_to(expected_[result].result.tensor);
  // Rounding, at random too, lets an honest kernel follow far more than a tenth of the steps.
  if (10 * count(moves_to(actual) * step > 0.0) >= count(std::abs(step) > 0.0)) return {};

  constexpr int steps = 8;
  const std::vector<Tensor> repeated = copy_operands(operands_, 1, margin_bytes).copies[0];
  try {
    for (int i = 0; i < steps; ++i) contents_.reference(repeated);
  } catch (const std::exception&) {
    return {};  // It cannot be repeated.
  }
  const std::valarray<double> way = moves_to(contents_.written(repeated)[result]);
  const auto moving = count(way * step > steps / 2.0 * step * step);
  if (moving < std::max<std::int64_t>(8, step.size() / 100)) return {};
  return "the reference moves it further at each call, and this leaves it as it was or moves it "
         "the other way; one step is within the tolerance, but the update is missing";
}

std::optional<std::string> Problem::fault_in(std::size_t result, const Result& actual) const {
  const auto [got, right] = in_one_type(actual, expected_[result].result);
  try {
    check_same_type(got, right);
  } catch (const RuntimeError& error) {
    return error.what();
  }
  if (have_same_bytes(got, right)) return {};
  if (describe_differences(got, right, tolerance_of(result)).empty())
    return omitted_update(result, got);
  allow_for_rounding(result);
  const Tolerance allowed = tolerance_of(result);
  const std::string differences = describe_differences(got, right, allowed);
  if (differences.empty()) return omitted_update(result, got);
  return differences + likely_cause(got, right, allowed, precision_of(expected_[result].result));
}

std::optional<std::string> Problem::fault_in(const Returned& results) const {
  if (contents_.checker) {
    std::vector<Tensor> tensors;
    for (const Result& result : results) tensors.push_back(result.tensor);
    try {
      contents_.checker(host_copy(operands_), tensors);
    } catch (const std::exception& error) {
      return error.what();
    }
  }
  if (!contents_.reference) return {};
  const Returned actual = comparable(results);
  if (actual.size() != expected_.size()) {
    return fmt::format("it has {} results, and the reference has {}", actual.size(),
                       expected_.size());
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    for (const Expected& one : expected_) {
      if (overlaps_any(actual[i].tensor, {&one.returned, 1}))
        return fmt::format("result {} is in the reference's own memory", i);
    }
    if (const std::optional<std::string> fault = fault_in(i, actual[i]))
      return fmt::format("wrong result{}: {}", actual.size() == 1 ? "" : fmt::format(" {}", i),
                         *fault);
  }
  return {};
}

bool Problem::are_answers_to(const Problem& other, const Returned& results) const {
  if (!other.fault_in(results)) return true;
  const Returned actual = comparable(results);
  if (expected_.empty() || actual.size() != expected_.size() ||
      other.expected_.size() != expected_.size()) {
    return false;
  }
  bool is_any_wrong = false;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    std::vector<bool> is_wrong_here(actual[i].tensor.numel());
    bool is_wrong_in_both = false;
    for (const Problem* problem : {this, &other}) {
      const auto [got, right] = in_one_type(actual[i], problem->expected_[i].result);
      if (got.dtype() != right.dtype() || got.sizes() != right.sizes()) return false;
      for_each_difference(got, right, problem->tolerance_of(i),
                          [&](std::int64_t index, auto*, auto*) {
                            if (problem == this)
                              is_any_wrong = is_wrong_here[index] = true;
                            else
                              is_wrong_in_both |= is_wrong_here[index];
                          });
    }
    if (is_wrong_in_both) return false;
  }
  return is_any_wrong;
}

bool Problem::has_same_answer(const Problem& other) const {
  if (expected_.size() != other.expected_.size()) return false;
  for (std::size_t i = 0; i < expected_.size(); ++i) {
    const Tensor& ours = expected_[i].result.tensor;
    const Tensor& theirs = other.expected_[i].result.tensor;
    if (ours.dtype() != theirs.dtype() || ours.sizes() != theirs.sizes()) return false;
    // Most answers differ throughout, which a sample shows for far less than a whole pass.
    const Tolerance allowed = tolerance_of(i);
    if (!describe_differences(sample_of(theirs), sample_of(ours), allowed).empty() ||
        !describe_differences(theirs, ours, allowed).empty()) {
      return false;
    }
  }
  return true;
}

}  // namespace ridgeline::lab
