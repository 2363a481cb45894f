#include "lab/cases/verifier.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "core/fail.h"
#include "core/plain.h"
#include "core/transfer.h"
#include "lab/cases/copies.h"
#include "lab/cases/poison.h"
#include "ridgeline/cuda.h"
#include "ridgeline/factories.h"

namespace ridgeline::lab {
namespace {

// Room for an unrolled vector loop that overruns its tail.
constexpr std::int64_t margin_bytes = 1024;

bool overlaps_any(const Tensor& tensor, Tensors others) {
  return std::ranges::any_of(others, [&](const Tensor& other) {
    return footprint_of(tensor).overlaps(footprint_of(other));
  });
}

std::vector<Tensor> all_but(Role role, const CaseContents& contents, Tensors operands) {
  std::vector<Tensor> chosen;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (contents.uses[i].role != role) chosen.push_back(operands[i]);
  }
  return chosen;
}

/// An output that shares memory with an input holds that input, and must not be poisoned.
std::vector<Tensor> separate_outputs(const CaseContents& contents, Tensors operands) {
  const std::vector<Tensor> read = all_but(Role::output, contents, operands);
  std::vector<Tensor> outputs = all_but(Role::input, contents, operands);
  std::erase_if(outputs, [&](const Tensor& written) { return overlaps_any(written, read); });
  return outputs;
}

/// Its outputs hold nothing of what the originals happen to hold.
OperandCopies fresh_operands(const CaseContents& contents) {
  OperandCopies fresh = copy_operands(contents.operands, 1, margin_bytes);
  for (const Tensor& output : separate_outputs(contents, fresh.copies[0])) {
    core::plain_fill(output, 0);
    poison(output);
  }
  return fresh;
}

/// Runs `function` on a GPU's copy of all of `used`, margins too, and brings that back. Results in
/// other memory stay on the GPU.
std::vector<Tensor> call_on_gpu(const detail::Once& function, const OperandCopies& used,
                                Device device) {
  const Tensor memory = core::on_device(used.memory, device);
  std::vector<Tensor> operands;
  for (const Tensor& operand : used.copies[0]) {
    operands.push_back(same_view_of(operand, used.memory, memory));
  }
  const std::vector<Tensor> returned = function(operands);
  cuda::synchronize(device);
  core::copy_bytes({used.memory}, {memory}, memory.numel());

  std::vector<Tensor> results;
  results.reserve(returned.size());
  for (const Tensor& result : returned) {
    if (result.device() != device) {
      fail<RuntimeError>("a result is on {}, not {}", name(result.device()), name(device));
    }
    results.push_back(overlaps_any(result, {&memory, 1}) ? same_view_of(result, memory, used.memory)
                                                         : result);
  }
  return results;
}

std::vector<Tensor> results_of(const detail::Once& function, const CaseContents& contents,
                               Tensors operands) {
  const std::vector<Tensor> written = all_but(Role::input, contents, operands);
  std::vector<Tensor> results = written;
  for (const Tensor& returned : function(operands)) {
    const auto is_it = [&](const Tensor& operand) { return is_same_view(operand, returned); };
    if (std::ranges::none_of(written, is_it)) results.push_back(returned);
  }
  return results;
}

std::vector<Tensor> call_once(const Implementation& implementation, const CaseContents& contents,
                              const OperandCopies& used, Device device) {
  const auto call = [&](Tensors operands) {
    return device == Device{} ? implementation.once(operands)
                              : call_on_gpu(implementation.once, used, device);
  };
  return results_of(call, contents, used.copies[0]);
}

std::vector<Tensor> on_host(Tensors tensors) {
  std::vector<Tensor> all;
  std::ranges::transform(tensors, std::back_inserter(all), core::on_host);
  return all;
}

Tensor dense_copy(const Tensor& tensor) {
  Tensor copy = empty(tensor.sizes(), tensor.dtype());
  core::plain_copy(copy, core::on_host(tensor));
  return copy;
}

/// Copies of the operands with their values halved, which keeps signs, order and most domains.
/// Integers may be indices, so they change only if there are no floats, and none becomes zero.
std::vector<Tensor> halved_operands(const CaseContents& contents) {
  const auto is_floating = [](const Tensor& tensor) { return is_floating_point(tensor.dtype()); };
  const std::vector<Tensor> read = all_but(Role::output, contents, contents.operands);
  const bool has_floats = std::ranges::any_of(read, is_floating);
  std::vector<Tensor> copies = copy_operands(contents.operands, 1, 0).copies[0];
  for (std::size_t i = 0; i < copies.size(); ++i) {
    if (is_floating(copies[i]) != has_floats) continue;
    const DType dtype = copies[i].dtype();
    for_each_run(copies[i], contents.operands[i], [&](const Run& run) {
      for (std::int64_t k = 0; k < run.length; ++k) {
        const Scalar value = core::load(dtype, run.b + k * run.b_step);
        core::store(dtype, run.a + k * run.a_step,
                    has_floats ? Scalar(value.to_double() / 2)
                               : Scalar(value.to_int() - value.to_int() / 2));
      }
    });
  }
  return copies;
}

/// `now`, with `expected` in place of each element that has changed since `before`. All are dense.
Tensor unchanged_or_expected(const Tensor& now, const Tensor& before, const Tensor& expected) {
  const std::int64_t width = itemsize(now.dtype());
  const auto element = [width](const Tensor& tensor, std::int64_t i) {
    return static_cast<std::byte*>(tensor.data()) + i * width;
  };
  for (std::int64_t i = 0; i < now.numel(); ++i) {
    if (std::memcmp(element(now, i), element(before, i), width) != 0)
      std::memcpy(element(now, i), element(expected, i), width);
  }
  return now;
}

void check_inputs(const CaseContents& contents, Tensors operands) {
  const std::vector<Tensor> written = all_but(Role::input, contents, operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (overlaps_any(operands[i], written)) continue;
    core::in_context(fmt::format("it changed its input {}", contents.uses[i].name),
                     [&] { check_close(operands[i], contents.operands[i], exact); });
  }
}

/// Throws unless `used` has the bytes of `clean`, once its written operands are put back.
void check_margins(const CaseContents& contents, const OperandCopies& used,
                   const OperandCopies& clean) {
  const Tensors operands = used.copies[0];
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (contents.uses[i].role != Role::input) core::plain_copy(operands[i], contents.operands[i]);
  }
  const auto [begin, end] = footprint_of(used.memory);
  const auto* const clean_bytes = static_cast<const std::byte*>(clean.memory.data());
  if (std::memcmp(begin, clean_bytes, end - begin) == 0) return;

  const std::byte* const stray = std::mismatch(begin, end, clean_bytes).first;
  const auto distance = [&](const Tensor& operand) {
    const Footprint footprint = footprint_of(operand);
    return std::max(footprint.begin - stray, stray + 1 - footprint.end);
  };
  const auto nearest = std::ranges::min_element(operands, {}, distance);
  const Footprint footprint = footprint_of(*nearest);
  const char* const place = stray < footprint.begin  ? "before"
                            : stray >= footprint.end ? "past the end of"
                                                     : "between the elements of";
  fail<RuntimeError>("it wrote {} {}", place, contents.uses[nearest - operands.begin()].name);
}

Work count_work(const CaseContents& contents, Tensors operands, Tensors results) {
  std::vector<Tensor> written = all_but(Role::input, contents, operands);
  for (const Tensor& result : results.subspan(written.size())) {
    if (!overlaps_any(result, operands)) written.push_back(result);  // A view costs nothing.
  }
  Work work{
      contents.traffic.value_or(count_traffic(all_but(Role::output, contents, operands), written))};
  for (const Tensor& tensor : results.empty() ? operands : results) {
    work.elements = std::max(work.elements, tensor.numel());
  }
  return work;
}

}  // namespace

Verifier::Verifier(const CaseContents& contents) : device_(contents.device()), contents_(contents) {
  if (device_ != Device{}) contents_.operands = copy_operands(contents.operands, 1, 0).copies[0];
  if (!contents.reference) return;
  const OperandCopies scratch = fresh_operands(contents_);
  expected_ = results_of(contents.reference, contents_, scratch.copies[0]);
  if (expected_.empty()) fail<ValueError>("it returns nothing, and no operand is written");
}

Work Verifier::verify(const Implementation& implementation) const {
  const OperandCopies clean = copy_operands(contents_.operands, 1, margin_bytes);
  const OperandCopies used = fresh_operands(contents_);
  const Tensors operands = used.copies[0];

  const auto checked_call = [&] {
    std::vector<Tensor> results = call_once(implementation, contents_, used, device_);
    check_inputs(contents_, operands);
    check_results(on_host(results));
    return results;
  };
  const std::vector<Tensor> outputs = separate_outputs(contents_, operands);
  const auto checked_call_again = [&] {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (contents_.uses[i].role != Role::input && !overlaps_any(operands[i], outputs))
        core::plain_copy(operands[i], contents_.operands[i]);
    }
    for (const Tensor& output : outputs) poison(output);
    return checked_call();
  };
  const auto is_in_operands = [&](const Tensor& result) { return overlaps_any(result, operands); };

  std::vector<Tensor> first = checked_call();
  const Work work = count_work(contents_, operands, first);
  std::vector<Tensor> second = checked_call_again();
  if (checks_results() && !std::ranges::all_of(second, is_in_operands)) {
    // The lab must not write to a result that the user keeps. The first results are still held, so
    // memory that comes again is one of those, and no new allocation.
    const auto is_users = [&](const Tensor& result) {
      return !is_in_operands(result) && (overlaps_any(result, first) || is_seen_by_others(result));
    };
    if (std::ranges::any_of(second, is_users)) check_rewritten(implementation, second);
    // New memory is poisoned as it is freed, since the next call will get it.
    for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
      if (is_in_operands(second[i]) || is_users(second[i])) continue;
      if (!overlaps_any(first[i], second) && !is_seen_by_others(first[i])) poison(first[i]);
      poison(second[i]);
    }
    first.clear();
    second.clear();
    checked_call_again();
  }
  check_margins(contents_, used, clean);
  return work;
}

void Verifier::check_rewritten(const Implementation& implementation, Tensors results) const {
  std::vector<Tensor> before;
  std::ranges::transform(results, std::back_inserter(before), dense_copy);
  CaseContents varied = contents_;
  varied.operands = halved_operands(contents_);
  std::vector<Tensor> now;
  std::vector<Tensor> expected;
  try {
    std::ranges::transform(call_once(implementation, varied, fresh_operands(varied), device_),
                           std::back_inserter(now), dense_copy);
    std::ranges::transform(Verifier(varied).expected_, std::back_inserter(expected), dense_copy);
  } catch (const std::exception&) {
    now.clear();  // The case cannot take these values, which says nothing of the implementation.
  }
  // A reference may keep its results' memory too, and this puts the first answer back there.
  const Verifier restored(contents_);

  const auto have_one_shape = [](Tensors some, Tensors others) {
    return std::ranges::equal(some, others, [](const Tensor& a, const Tensor& b) {
      return a.sizes() == b.sizes() && a.dtype() == b.dtype();
    });
  };
  const auto have_same_bits = [](const Tensor& a, const Tensor& b) {
    return std::memcmp(a.data(), b.data(), a.numel() * itemsize(a.dtype())) == 0;
  };
  if (!have_one_shape(now, before)) return;
  core::in_context("a result stays as it was when the inputs change", [&] {
    if (contents_.checker && std::ranges::equal(now, before, have_same_bits))
      contents_.checker(varied.operands, now);
    if (!have_one_shape(now, expected)) return;
    for (std::size_t i = 0; i < now.size(); ++i) {
      check_close(unchanged_or_expected(now[i], before[i], expected[i]), expected[i],
                  contents_.tolerance);
    }
  });
}

void Verifier::check_results(Tensors results) const {
  if (contents_.checker)
    contents_.checker(copy_operands(contents_.operands, 1, 0).copies[0], results);
  if (!contents_.reference) return;
  if (results.size() != expected_.size()) {
    fail<RuntimeError>("it has {} results, and the reference has {}", results.size(),
                       expected_.size());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (overlaps_any(results[i], expected_)) {
      fail<RuntimeError>("result {} is in the reference's own memory", i);
    }
    core::in_context(results.size() == 1 ? "wrong result" : fmt::format("wrong result {}", i),
                     [&] { check_close(results[i], expected_[i], contents_.tolerance); });
  }
}

}  // namespace ridgeline::lab
