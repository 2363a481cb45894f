#include "lab/roof/probe.h"

// Highway includes this file once more for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lab/roof/probe.cpp"
#include <hwy/foreach_target.h>
// This must come after foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ridgeline::lab::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<std::uint64_t, 8>;
using Vector = hn::Vec<Tag>;
constexpr std::size_t unit_words = unit_bytes / sizeof(std::uint64_t);
constexpr std::size_t line_words = 8;
constexpr std::size_t unit_lines = unit_words / line_words;
constexpr std::size_t words_ahead = 16 * line_words;

template <Store store>
HWY_INLINE void write_vector(Vector& sum, std::uint64_t* target) {
  if constexpr (store == Store::update) sum = hn::Add(sum, hn::Load(Tag(), target));
  if constexpr (store == Store::streaming) {
    hn::Stream(sum, Tag(), target);
  } else {
    hn::Store(sum, Tag(), target);
  }
}

// Four sums keep the additions off the critical path.

template <int streams, bool prefetch>
HWY_INLINE void read_unit(const std::uint64_t*& source, std::size_t stream_words, Vector& a,
                          Vector& b, Vector& c, Vector& d) {
  const std::size_t lanes = hn::Lanes(Tag());
  const auto place = [&](std::size_t k) {
    return k % streams * stream_words + k / streams * lanes;
  };
#pragma GCC unroll 8
  for (std::size_t word = 0; word < unit_words / streams; word += 4 / streams * lanes) {
    a = hn::Add(a, hn::Load(Tag(), source + word + place(0)));
    b = hn::Add(b, hn::Load(Tag(), source + word + place(1)));
    c = hn::Add(c, hn::Load(Tag(), source + word + place(2)));
    d = hn::Add(d, hn::Load(Tag(), source + word + place(3)));
  }
  if constexpr (prefetch) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < unit_lines; ++k) {
      hwy::Prefetch(source + words_ahead + k % streams * stream_words + k / streams * line_words);
    }
  }
  source += unit_words / streams;
}

template <Store store, bool prefetch>
HWY_INLINE void write_unit(std::uint64_t*& target, Vector& a, Vector& b, Vector& c, Vector& d) {
  const std::size_t lanes = hn::Lanes(Tag());
#pragma GCC unroll 8
  for (std::size_t word = 0; word < unit_words; word += 4 * lanes) {
    write_vector<store>(a, target + word);
    write_vector<store>(b, target + word + lanes);
    write_vector<store>(c, target + word + 2 * lanes);
    write_vector<store>(d, target + word + 3 * lanes);
  }
  if constexpr (prefetch && store != Store::streaming) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < unit_lines; ++k)
      hwy::Prefetch(target + words_ahead + k * line_words);
  }
  target += unit_words;
}

template <Store store, int streams, bool prefetch>
std::uint64_t probe(ProbeSpan span) {
  const auto* source = reinterpret_cast<const std::uint64_t*>(span.source);
  auto* target = reinterpret_cast<std::uint64_t*>(span.target);
  const std::int64_t reads = span.read_units;
  const std::int64_t writes = span.written_units;
  const std::size_t stream_words = reads * unit_words / streams;
  // Some processors skip stores of zeros. These four cancel in the total.
  Vector a = hn::Set(Tag(), 1);
  Vector b = hn::Set(Tag(), 2);
  Vector c = hn::Set(Tag(), 3);
  Vector d = hn::Set(Tag(), -6ULL);

  // Bresenham's line algorithm spaces the rarer kind of unit.
  if (reads >= writes) {
    for (std::int64_t i = 0, owed = 0; i < reads; ++i) {
      read_unit<streams, prefetch>(source, stream_words, a, b, c, d);
      owed += writes;
      if (owed < reads) continue;
      owed -= reads;
      write_unit<store, prefetch>(target, a, b, c, d);
    }
  } else {
    for (std::int64_t i = 0, owed = 0; i < writes; ++i) {
      write_unit<store, prefetch>(target, a, b, c, d);
      owed += reads;
      if (owed < writes) continue;
      owed -= writes;
      read_unit<streams, prefetch>(source, stream_words, a, b, c, d);
    }
  }
  if constexpr (store == Store::streaming) hwy::FlushStream();
  return hn::GetLane(hn::SumOfLanes(Tag(), hn::Add(hn::Add(a, b), hn::Add(c, d))));
}

template <Store store, int streams>
Probe with_prefetch(bool prefetch) {
  return prefetch ? probe<store, streams, true> : probe<store, streams, false>;
}

template <Store store>
Probe with_streams(int streams, bool prefetch) {
  if (streams == 1) return with_prefetch<store, 1>(prefetch);
  return streams == 2 ? with_prefetch<store, 2>(prefetch) : with_prefetch<store, 4>(prefetch);
}

Probe choose_probe(Store store, int streams, bool prefetch) {
  if (store == Store::plain) return with_streams<Store::plain>(streams, prefetch);
  if (store == Store::streaming) return with_streams<Store::streaming>(streams, prefetch);
  return with_streams<Store::update>(streams, prefetch);
}

}  // namespace
}  // namespace ridgeline::lab::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridgeline::lab {

HWY_EXPORT(choose_probe);

Probe find_probe(Store store, int streams, bool prefetch) {
  return HWY_DYNAMIC_DISPATCH(choose_probe)(store, streams, prefetch);
}

}  // namespace ridgeline::lab
#endif
