#include "lab/cases/glimpses.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "core/transfer.h"
#include "lab/cases/elements.h"

namespace ridgeline::lab {
namespace {

constexpr std::int64_t places = 32;

/// The distances in bytes from `data()` to elements all over a tensor. Most loops write the end
/// last, so that comes first.
std::vector<std::int64_t> spread_offsets(const Tensor& tensor) {
  std::vector<std::int64_t> offsets;
  for (std::int64_t place = places; place >= 0 && tensor.numel() > 0; --place) {
    std::int64_t& offset = offsets.emplace_back();
    std::int64_t index = (tensor.numel() - 1) * place / places;
    for (std::int64_t axis = tensor.dim(); axis-- > 0; index /= tensor.size(axis))
      offset += index % tensor.size(axis) * tensor.stride(axis) * itemsize(tensor.dtype());
  }
  return offsets;
}

std::byte* element_at(const Tensor& tensor, std::int64_t offset) {
  return static_cast<std::byte*>(tensor.data()) + offset;
}

/// An element of an output, and bytes that are wrong for it.
struct Spot {
  std::size_t operand;
  std::int64_t offset;
  std::vector<std::byte> wrong{};
};

std::vector<Spot> spots_in(const CaseContents& contents, const Returned& answer) {
  std::vector<Spot> spots;
  std::size_t result = 0;
  for (std::size_t operand = 0; operand < contents.uses.size(); ++operand) {
    if (contents.uses[operand].role == Role::input) continue;
    const Tensor& right = answer[result++].tensor;
    for (const std::int64_t offset : spread_offsets(right)) {
      Spot& spot = spots.emplace_back(Spot{operand, offset});
      for (const std::byte byte : std::span(element_at(right, offset), itemsize(right.dtype())))
        spot.wrong.push_back(~byte);
    }
  }
  return spots;
}

}  // namespace

std::vector<std::byte> glimpse_of(const Returned& results) {
  std::vector<std::byte> bytes;
  for (const detail::Result& result : results) {
    const Tensor tensor = core::on_host(result.tensor);
    for (const std::int64_t offset : spread_offsets(tensor)) {
      const std::byte* const element = element_at(tensor, offset);
      bytes.insert(bytes.end(), element, element + itemsize(tensor.dtype()));
    }
  }
  return bytes;
}

void watch_outputs(const CaseContents& contents, const Returned& answer, const Loop& loop,
                   const detail::Rotation& rotation, std::int64_t count) {
  const std::vector<Spot> spots = spots_in(contents, answer);
  for (std::int64_t call = 1; call <= count && !spots.empty(); ++call) {
    const Tensors copy = rotation.copies[rotation.next];
    for (const auto& [operand, offset, wrong] : spots)
      std::ranges::copy(wrong, element_at(copy[operand], offset));
    loop(1);
    for (const auto& [operand, offset, wrong] : spots) {
      if (std::memcmp(element_at(copy[operand], offset), wrong.data(), wrong.size()) != 0) continue;
      fail<RuntimeError>(
          "call {} of a series returned with part of {} unwritten, so it skips work at times, or "
          "does not wait for its threads",
          call, contents.uses[operand].name);
    }
  }
}

}  // namespace ridgeline::lab
