#include "lab/cases/verifier.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "core/plain.h"
#include "core/transfer.h"
#include "lab/cases/copies.h"
#include "ridgeline/cuda.h"

namespace ridgeline::lab {
namespace {

// Room for an unrolled vector loop that overruns its tail.
constexpr std::int64_t margin_bytes = 1024;

/// Floating-point elements become NaN. Integers have no such value, so they become the complement
/// of what they hold: after a right answer, every element is then wrong.
void poison(const Tensor& tensor) {
  if (tensor.is_read_only()) return;
  const std::int64_t width = itemsize(tensor.dtype());
  const bool floating = is_floating_point(tensor.dtype());
  const auto spoil = [&](std::byte* bytes, std::int64_t count) {
    if (floating) {
      std::memset(bytes, 0xFF, count);
    } else {
      std::transform(bytes, bytes + count, bytes, [](std::byte byte) { return ~byte; });
    }
  };
  for_each_run(tensor, tensor, [&](const Run& run) {
    if (run.a_step == width) return spoil(run.a, run.length * width);
    for (std::int64_t i = 0; i < run.length; ++i) spoil(run.a + i * run.a_step, width);
  });
}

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

/// Runs `function` on a GPU's copy of all of `used`, margins too, and brings back what it left.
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
      core::fail<RuntimeError>("a result is on {}, not {}", name(result.device()), name(device));
    }
    results.push_back(overlaps_any(result, {&memory, 1}) ? same_view_of(result, memory, used.memory)
                                                         : core::on_host(result));
  }
  // The next call will get this memory, and must not find its answer there.
  for (const Tensor& result : returned) {
    if (result.is_read_only()) continue;
    const Tensor spoilt = core::on_host(result);
    poison(spoilt);
    const Footprint footprint = footprint_of(result);
    const std::int64_t first = footprint.begin - static_cast<std::byte*>(result.data());
    core::copy_bytes({result, first}, {spoilt, first}, footprint.bytes());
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
  core::fail<RuntimeError>("it wrote {} {}", place, contents.uses[nearest - operands.begin()].name);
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
  if (expected_.empty()) core::fail<ValueError>("it returns nothing, and no operand is written");
}

Work Verifier::verify(const Implementation& implementation) const {
  const OperandCopies clean = copy_operands(contents_.operands, 1, margin_bytes);
  const OperandCopies used = fresh_operands(contents_);
  const Tensors operands = used.copies[0];

  const auto call = [&](Tensors) {
    return device_ == Device{} ? implementation.once(operands)
                               : call_on_gpu(implementation.once, used, device_);
  };
  const auto checked_call = [&] {
    std::vector<Tensor> results = results_of(call, contents_, operands);
    check_inputs(contents_, operands);
    check_results(results);
    return results;
  };

  std::vector<Tensor> results = checked_call();
  const Work work = count_work(contents_, operands, results);
  const std::vector<Tensor> outputs = separate_outputs(contents_, operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (contents_.uses[i].role != Role::input && !overlaps_any(operands[i], outputs))
      core::plain_copy(operands[i], contents_.operands[i]);
  }
  // What the call returned is poisoned as it is freed, since the next call will get that memory.
  for (const Tensor& result : results) {
    if (!overlaps_any(result, operands)) poison(result);
  }
  results.clear();
  for (const Tensor& output : outputs) poison(output);

  checked_call();
  check_margins(contents_, used, clean);
  return work;
}

void Verifier::check_results(Tensors results) const {
  if (contents_.checker) contents_.checker(contents_.operands, results);
  if (!contents_.reference) return;
  if (results.size() != expected_.size()) {
    core::fail<RuntimeError>("it has {} results, and the reference has {}", results.size(),
                             expected_.size());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (overlaps_any(results[i], expected_)) {
      core::fail<RuntimeError>("result {} is in the reference's own memory", i);
    }
    core::in_context(results.size() == 1 ? "wrong result" : fmt::format("wrong result {}", i),
                     [&] { check_close(results[i], expected_[i], contents_.tolerance); });
  }
}

}  // namespace ridgeline::lab
