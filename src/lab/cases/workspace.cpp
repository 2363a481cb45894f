#include "lab/cases/workspace.h"

#include <algorithm>

#include "core/fail.h"
#include "core/transfer.h"
#include "lab/cases/copies.h"

namespace ridgeline::lab {

Workspace::Workspace(const CaseContents& contents, Device device,
                     std::span<const std::int64_t> order, std::int64_t margin)
    : contents_(contents) {
  OperandCopies made = copy_operands(contents.operands, std::ssize(order), margin, device);
  memory_ = made.memory;
  for (const std::int64_t i : order) rotation_.copies.push_back(std::move(made.copies[i]));
}

std::size_t Workspace::checked_copy() const {
  return (rotation_.next == 0 ? rotation_.copies.size() : rotation_.next) - 1;
}

void Workspace::load(Tensors values, Tensors copy) const {
  const std::vector<Tensor> outputs = contents_.separate_outputs(copy);
  for (std::size_t i = 0; i < copy.size(); ++i) {
    if (copy[i].numel() == 0 || overlaps_any(copy[i], outputs)) continue;
    const Footprint footprint = footprint_of(values[i]);
    const std::int64_t first = footprint.begin - static_cast<std::byte*>(values[i].data());
    core::copy_bytes({copy[i], first}, {values[i], first}, footprint.bytes());
  }
}

void Workspace::poison_outputs(Poison pattern) const {
  for (const Tensor& output : contents_.separate_outputs(operands())) poison(output, pattern);
}

void Workspace::check_inputs(Tensors values) const {
  const Tensors copy = operands();
  const std::vector<Tensor> written = contents_.written(copy);
  for (std::size_t i = 0; i < copy.size(); ++i) {
    if (overlaps_any(copy[i], written)) continue;
    try {
      check_close(copy[i], values[i], exact);
    } catch (const RuntimeError& error) {
      fail<RuntimeError>("it changed its input {}: {}; if it may, declare that as updated",
                         contents_.uses[i].name, error.what());
    }
  }
}

void Workspace::check_surroundings() const {
  const Tensor memory = core::on_host(memory_);
  std::vector<Tensor> copy;
  for (const Tensor& operand : operands()) copy.push_back(same_view_of(operand, memory_, memory));
  for (std::size_t i = 0; i < copy.size(); ++i) {
    if (contents_.uses[i].role != Role::input) core::plain_copy(copy[i], contents_.operands[i]);
  }

  std::vector<std::size_t> by_address;
  for (std::size_t i = 0; i < copy.size(); ++i) {
    if (!have_same_bytes(copy[i], contents_.operands[i]))
      fail<RuntimeError>("it wrote between the elements of {}", contents_.uses[i].name);
    if (copy[i].numel() > 0) by_address.push_back(i);
  }
  std::ranges::sort(by_address, {}, [&](std::size_t i) { return footprint_of(copy[i]).begin; });

  // A stray byte in a margin is blamed on the nearer of the operands on its two sides.
  std::byte* margin = footprint_of(memory).begin;
  for (std::size_t place = 0; place <= by_address.size() && !by_address.empty(); ++place) {
    const bool is_last = place == by_address.size();
    std::byte* const end =
        is_last ? footprint_of(memory).end : footprint_of(copy[by_address[place]]).begin;
    std::byte* const stray = std::find_if(margin, std::max(margin, end), [](std::byte byte) {
      return byte != std::byte{margin_pattern};
    });
    if (stray < end) {
      const bool follows = is_last || (place > 0 && stray - margin < end - stray);
      fail<RuntimeError>("it wrote {} {}", follows ? "past the end of" : "before",
                         contents_.uses[by_address[follows ? place - 1 : place]].name);
    }
    if (!is_last) margin = std::max(margin, footprint_of(copy[by_address[place]]).end);
  }
}

}  // namespace ridgeline::lab
