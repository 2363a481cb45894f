#include "lab/roof/probe.h"

#include <cstring>

// Highway includes this file once more for each instruction set. One for each width is enough.
#ifdef __x86_64__
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSSE3 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_COMPILE_ONLY_STATIC
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "probe.cpp"
#include <hwy/foreach_target.h>
// This must come after foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ridgeline::lab::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Wide = hn::CappedTag<std::uint64_t, 8>;
using Narrow = hn::CappedTag<std::uint64_t, 2>;
constexpr std::size_t unit_words = unit_bytes / sizeof(std::uint64_t);
constexpr std::size_t line_words = 8;
constexpr std::size_t unit_lines = unit_words / line_words;
constexpr std::size_t words_ahead = 16 * line_words;

template <class Tag, Store store, class Vector>
HWY_INLINE void write_vector(Vector& sum, std::uint64_t* target) {
  if constexpr (store == Store::update) sum = hn::Add(sum, hn::Load(Tag(), target));
  if constexpr (store == Store::streaming) {
    hn::Stream(sum, Tag(), target);
  } else {
    hn::Store(sum, Tag(), target);
  }
}

// Four sums keep the additions off the critical path.

template <class Tag, int streams, bool prefetch, class Vector>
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

template <class Tag, Store store, bool prefetch, class Vector>
HWY_INLINE void write_unit(std::uint64_t*& target, Vector& a, Vector& b, Vector& c, Vector& d) {
  const std::size_t lanes = hn::Lanes(Tag());
#pragma GCC unroll 8
  for (std::size_t word = 0; word < unit_words; word += 4 * lanes) {
    write_vector<Tag, store>(a, target + word);
    write_vector<Tag, store>(b, target + word + lanes);
    write_vector<Tag, store>(c, target + word + 2 * lanes);
    write_vector<Tag, store>(d, target + word + 3 * lanes);
  }
  if constexpr (prefetch && store != Store::streaming) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < unit_lines; ++k)
      hwy::Prefetch(target + words_ahead + k * line_words);
  }
  target += unit_words;
}

template <class Tag, Store store, int streams, bool prefetch, class Vector>
HWY_INLINE void pass(const ProbeSpan& span, Vector& a, Vector& b, Vector& c, Vector& d) {
  const auto* source = reinterpret_cast<const std::uint64_t*>(span.source);
  auto* target = reinterpret_cast<std::uint64_t*>(span.target);
  const std::int64_t reads = span.read_units;
  const std::int64_t writes = span.written_units;
  const std::size_t stream_words = reads * unit_words / streams;

  // Bresenham's line algorithm spaces the rarer kind of unit.
  if (reads >= writes) {
    for (std::int64_t i = 0, owed = 0; i < reads; ++i) {
      read_unit<Tag, streams, prefetch>(source, stream_words, a, b, c, d);
      owed += writes;
      if (owed < reads) continue;
      owed -= reads;
      write_unit<Tag, store, prefetch>(target, a, b, c, d);
    }
  } else {
    for (std::int64_t i = 0, owed = 0; i < writes; ++i) {
      write_unit<Tag, store, prefetch>(target, a, b, c, d);
      owed += reads;
      if (owed < writes) continue;
      owed -= writes;
      read_unit<Tag, streams, prefetch>(source, stream_words, a, b, c, d);
    }
  }
  if constexpr (store == Store::streaming) hwy::FlushStream();
}

template <class Tag, Store store, int streams, bool prefetch>
std::uint64_t probe(const ProbeSpan& span) {
  // Some processors skip stores of zeros. These four cancel in the total.
  auto a = hn::Set(Tag(), 1);
  auto b = hn::Set(Tag(), 2);
  auto c = hn::Set(Tag(), 3);
  auto d = hn::Set(Tag(), -6ULL);
  for (std::int64_t left = span.passes; left > 0; --left) {
    pass<Tag, store, streams, prefetch>(span, a, b, c, d);
    asm volatile("" : : : "memory");  // No pass may be merged with the next.
  }
  return hn::GetLane(hn::SumOfLanes(Tag(), hn::Add(hn::Add(a, b), hn::Add(c, d))));
}

template <class Tag, Store store, int streams>
Probe with_prefetch(ProbeStyle style) {
  return style.prefetch ? probe<Tag, store, streams, true> : probe<Tag, store, streams, false>;
}

template <class Tag, Store store>
Probe with_streams(ProbeStyle style) {
  if (style.streams == 1) return with_prefetch<Tag, store, 1>(style);
  return style.streams == 2 ? with_prefetch<Tag, store, 2>(style)
                            : with_prefetch<Tag, store, 4>(style);
}

template <Store store>
Probe with_width(ProbeStyle style) {
  return style.narrow ? with_streams<Narrow, store>(style) : with_streams<Wide, store>(style);
}

std::uint64_t copy(const ProbeSpan& span) {
  for (std::int64_t left = span.passes; left > 0; --left) {
    std::memcpy(span.target, span.source, span.written_units * unit_bytes);
    asm volatile("" : : : "memory");
  }
  return 0;
}

Probe choose_probe(Store store, ProbeStyle style) {
  if (store == Store::copied) return copy;
  if (store == Store::plain) return with_width<Store::plain>(style);
  if (store == Store::streaming) return with_width<Store::streaming>(style);
  return with_width<Store::update>(style);
}

}  // namespace
}  // namespace ridgeline::lab::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridgeline::lab {

// Highway's own dispatch is in its shared library, whose builds need a newer libgcc than a wheel
// may count on.
std::vector<ProbeFinder> probe_finders() {
  std::vector<ProbeFinder> finders = {HWY_STATIC_DISPATCH(choose_probe)};
#if HWY_ARCH_X86
  if (__builtin_cpu_supports("ssse3")) finders.push_back(HWY_CHOOSE_SSSE3(choose_probe));
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
    finders.push_back(HWY_CHOOSE_AVX2(choose_probe));
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    finders.push_back(HWY_CHOOSE_AVX3(choose_probe));
#endif
  // A set that the compiler's flags make needless is not compiled.
  std::erase(finders, nullptr);
  return finders;
}

Probe find_probe(Store store, ProbeStyle style) { return probe_finders().back()(store, style); }

}  // namespace ridgeline::lab
#endif
