#include "lab/cases/poison.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <string>
#include <utility>

#include "core/layout.h"
#include "core/tensor_impl.h"
#include "core/transfer.h"
#include "lab/cases/elements.h"
#include "ridgeline/threads.h"

namespace ridgeline::lab {
namespace {

/// Calls `change(bytes, count)` on all of a tensor's elements, on any device, and not on its gaps.
void rewrite(const Tensor& tensor, const auto& change) {
  const Tensor on_cpu = core::on_host(tensor);
  const std::int64_t width = itemsize(tensor.dtype());
  const auto change_all = [&](std::byte* bytes, std::int64_t count) {
    parallel_for(count, 1 << 22,
                 [&](std::int64_t begin, std::int64_t end) { change(bytes + begin, end - begin); });
  };
  const Footprint footprint = footprint_of(on_cpu);
  if (core::is_dense(tensor.sizes(), tensor.strides())) {
    change_all(footprint.begin, footprint.bytes());
  } else {
    for_each_pair(on_cpu, on_cpu,
                  [&](std::byte* element, std::byte* /*same*/) { change(element, width); });
  }
  if (tensor.device() == Device{}) return;
  const std::int64_t first = footprint.begin - static_cast<std::byte*>(on_cpu.data());
  core::copy_bytes({tensor, first}, {on_cpu, first}, footprint.bytes());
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

void poison(const Tensor& tensor, Poison pattern) {
  rewrite(tensor, [&](std::byte* bytes, std::int64_t count) {
    std::memset(bytes, static_cast<int>(pattern), count);
  });
}

bool is_poison(const std::byte* element, std::int64_t width) {
  return std::ranges::any_of(std::array{Poison::nan, Poison::large}, [&](Poison pattern) {
    return std::count(element, element + width, static_cast<std::byte>(pattern)) == width;
  });
}

void invert(const Tensor& tensor) {
  rewrite(tensor, [](std::byte* bytes, std::int64_t count) {
    // At -O2, GCC would go a byte at a time.
    for (std::uint64_t word = 0; count >= 8; bytes += 8, count -= 8) {
      std::memcpy(&word, bytes, 8);
      word = ~word;
      std::memcpy(bytes, &word, 8);
    }
    std::transform(bytes, bytes + count, bytes, [](std::byte byte) { return ~byte; });
  });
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
