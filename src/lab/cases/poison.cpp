#include "lab/cases/poison.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>
#include <utility>

#include "core/tensor_impl.h"
#include "core/transfer.h"
#include "lab/cases/elements.h"

namespace ridgeline::lab {
namespace {

void poison_on_host(const Tensor& tensor) {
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

bool is_in_shared_mapping(const Tensor& tensor) {
  if (tensor.device() != Device{}) return false;
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data());
  std::ifstream mappings("/proc/self/maps");
  // The lines are in order of address, and each starts as "7f3a1000-7f3a5000 rw-s" does.
  for (std::string line; std::getline(mappings, line);) {
    if (std::stoull(line.substr(line.find('-') + 1), nullptr, 16) > address)
      return line.at(line.find(' ') + 4) == 's';
  }
  return false;
}

/// A tensor that holds no block has its elements after its header, or else in someone else's
/// memory.
bool is_lent(const ridgeline::detail::TensorImpl& owner) {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(owner.data) - reinterpret_cast<std::uintptr_t>(&owner);
  return owner.holds == ridgeline::detail::TensorImpl::Holds::nothing_else && owner.numel > 0 &&
         std::cmp_greater_equal(offset, core::small_class_bytes[owner.header_class]);
}

}  // namespace

void poison(const Tensor& tensor) {
  if (tensor.is_read_only()) return;
  const Tensor spoilt = core::on_host(tensor);
  poison_on_host(spoilt);
  if (tensor.device() == Device{}) return;
  const Footprint footprint = footprint_of(tensor);
  const std::int64_t first = footprint.begin - static_cast<std::byte*>(tensor.data());
  core::copy_bytes({tensor, first}, {spoilt, first}, footprint.bytes());
}

bool is_seen_by_others(const Tensor& tensor, std::uint32_t references) {
  const ridgeline::detail::TensorImpl& impl = *ridgeline::detail::TensorImpl::of(tensor);
  const ridgeline::detail::TensorImpl& owner = impl.owner();
  return impl.references > references || (&owner != &impl && owner.references > 1) ||
         is_lent(owner) || tensor.is_read_only() || is_in_shared_mapping(tensor);
}

bool has_our_memory(const Tensor& tensor) {
  const ridgeline::detail::TensorImpl& owner = ridgeline::detail::TensorImpl::of(tensor)->owner();
  return owner.holds != ridgeline::detail::TensorImpl::Holds::foreign_memory && !is_lent(owner);
}

}  // namespace ridgeline::lab
