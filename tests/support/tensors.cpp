#include "support/tensors.h"

#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/plain.h"
#include "core/walk.h"
#include "ridgeline/threads.h"

namespace ridgeline::test {
namespace {

Scalar random_value(DType dtype, Random& random) {
  constexpr double special[] = {0.0,   -0.0,  inf,  -inf,  not_a_number, 0x1p31, -0x1p31, 0x1p63,
                                65504, 65520, 6e-8, 1e-40, 1e-310,       255.5,  -3.5};
  if (random.one_in(8)) {
    const std::uint64_t bits = random.bits();
    return core::load(dtype, &bits);
  }
  if (!is_floating_point(dtype)) return random.between(-3, 12);
  if (random.one_in(16)) return random.pick(special);
  return static_cast<double>(random.between(-1'000'000, 1'000'000)) / 33'333;
}

/// Calls `visit(a, b)` on each pair of elements, which must have the same sizes.
template <class Visit>
void for_each_pair(const Tensor& a, const Tensor& b, const Visit& visit) {
  const auto loader = [](const Tensor& tensor) {
    return [data = static_cast<char*>(tensor.data()), dtype = tensor.dtype()](std::int64_t offset) {
      return core::load(dtype, data + offset * itemsize(dtype));
    };
  };
  const auto from_a = loader(a);
  const auto from_b = loader(b);
  core::walk(a.sizes(), std::array{a.strides(), b.strides()}, 0, a.numel(),
             [&](Ints offsets) { visit(from_a(offsets[0]), from_b(offsets[1])); });
}

}  // namespace

Sizes Random::permutation(std::size_t count) {
  Sizes order(count);
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = std::ssize(order) - 1; i > 0; --i)
    std::swap(order[i], order[between(0, i)]);
  return order;
}

Tensor guarded_vector(std::int64_t count, DType dtype, Random& random, int slack) {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::int64_t bytes = count * itemsize(dtype) + slack;
  const std::int64_t usable = core::round_up(bytes, page);
  auto* const mapping = static_cast<char*>(
      mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(mapping + page, usable, PROT_READ | PROT_WRITE);
  char* const data = mapping + page + (random.one_in(2) ? slack : usable - bytes);
  for (std::int64_t i = 0; i < count; ++i) {
    core::store(dtype, data + i * itemsize(dtype), random_value(dtype, random));
  }
  return from_blob(data, {count}, dtype, {.release = [=] { munmap(mapping, usable + 2 * page); }});
}

Viewed random_view(const Sizes& sizes, DType dtype, Random& random, bool may_broadcast) {
  const bool plain = random.one_in(3);
  Sizes order = random.permutation(sizes.size());
  if (plain || random.one_in(2)) std::iota(order.rbegin(), order.rend(), 0);
  Sizes strides(sizes.size());
  std::int64_t stride = 1;
  for (const std::int64_t d : order) {
    if (!plain && may_broadcast && random.one_in(5)) continue;
    if (!plain && stride < 1 << 16 && random.one_in(6)) stride *= random.between(2, 5);
    strides[d] = !plain && random.one_in(6) ? -stride : stride;
    stride *= std::max<std::int64_t>(sizes[d], 1);
    if (!plain && random.one_in(6)) stride += random.between(1, 9);
  }
  const core::Extent reach = core::extent(sizes, strides);
  const int slack = random.one_in(8) ? static_cast<int>(random.between(1, 7)) : 0;
  const Tensor memory = guarded_vector(reach.end - reach.begin, dtype, random, slack);
  void* const first = static_cast<char*>(memory.data()) - reach.begin * itemsize(dtype);
  return {from_blob(first, sizes, dtype, {.strides = strides, .release = [memory] {}}), memory};
}

Sizes random_sizes(Random& random, int max_rank, std::int64_t max_count) {
  Sizes sizes(random.between(0, max_rank));
  for (const std::int64_t d : random.permutation(sizes.size())) {
    const std::int64_t longest = random.pick(Sizes{4, 9, 40, 150, 3000});
    sizes[d] = random.one_in(100) ? 0 : random.between(1, std::min(longest, max_count));
    max_count /= std::max<std::int64_t>(sizes[d], 1);
  }
  return sizes;
}

std::string describe(const Tensor& tensor) {
  return fmt::format("{}{} strides {}", name(tensor.dtype()), to_string(tensor.sizes()),
                     to_string(tensor.strides()));
}

std::vector<double> values(const Tensor& tensor) {
  std::vector<double> result;
  for_each_pair(tensor, tensor, [&](Scalar value, Scalar) { result.push_back(value.to_double()); });
  return result;
}

testing::AssertionResult same_elements(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype() || actual.sizes() != expected.sizes()) {
    return testing::AssertionFailure() << describe(actual) << " should be " << describe(expected);
  }
  std::int64_t index = 0;
  std::string difference;
  for_each_pair(actual, expected, [&](Scalar a, Scalar b) {
    const bool same = a.identical(b) || (std::isnan(a.to_double()) && std::isnan(b.to_double()));
    if (!same && difference.empty()) {
      difference = fmt::format("element {} of {} is {}, not {}", index, describe(actual),
                               to_string(a), to_string(b));
    }
    ++index;
  });
  return difference.empty() ? testing::AssertionSuccess()
                            : testing::AssertionFailure() << difference;
}

testing::AssertionResult same_tensor(const Tensor& actual, const Tensor& expected) {
  if (actual.strides() != expected.strides()) {
    return testing::AssertionFailure() << describe(actual) << " should be " << describe(expected);
  }
  return same_elements(actual, expected);
}

testing::AssertionResult holds(const Tensor& actual, DType dtype,
                               std::initializer_list<Scalar> expected) {
  // Through no conversion of ours that could round a wrong value to the right one.
  std::vector<std::string> found;
  std::vector<std::string> wanted;
  const auto spell = [&](Scalar value) {
    if (std::isnan(value.to_double())) return std::string("nan");
    return is_floating_point(dtype) || value.is_floating_point() ? fmt::to_string(value.to_double())
                                                                 : fmt::to_string(value.to_int());
  };
  for_each_pair(actual, actual, [&](Scalar value, Scalar) { found.push_back(spell(value)); });
  for (const Scalar value : expected) wanted.push_back(spell(value));
  if (actual.dtype() == dtype && found == wanted) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << fmt::format("{} holds {}, not the {} values {}", describe(actual),
                        fmt::join(found, " "), name(dtype), fmt::join(wanted, " "));
}

ThreadCount::ThreadCount(int count) : previous_(get_num_threads()) { set_num_threads(count); }
ThreadCount::~ThreadCount() { set_num_threads(previous_); }

}  // namespace ridgeline::test
