#include "embed/run/entry.h"

#include <alloca.h>

#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ridgeline::embed {
namespace {

#if defined(__x86_64__)

/// By the x86-64 psABI's lists. The compilers that we support cannot all name these levels to
/// `__builtin_cpu_supports`, which would also tie the library to their own runtime.
Word detect_level() {
  struct Leaf {
    unsigned a = 0, b = 0, c = 0, d = 0;
    explicit Leaf(unsigned leaf) { __get_cpuid_count(leaf, 0, &a, &b, &c, &d); }
  };
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  const Leaf basic(1);
  const Leaf extended(0x80000001);
  if (!has(basic.c, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) ||
      !has(extended.c, bit_LAHF_LM))
    return 1;
  if (!has(basic.c, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE) ||
      !has(extended.c, bit_LZCNT))
    return 2;
  // The system must also save the wider registers.
  constexpr unsigned ymm_state = 0x06;
  constexpr unsigned zmm_state = 0xe6;
  unsigned state = 0;
  asm volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  const Leaf more(7);
  if (!has(more.b, bit_AVX2 | bit_BMI | bit_BMI2) || !has(state, ymm_state)) return 2;
  const bool is_wide =
      has(more.b, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL);
  return is_wide && has(state, zmm_state) ? 4 : 3;
}

#else
Word detect_level() { return 1; }
#endif

/// 0 until the first call. Threads that race to set it all find the same.
constinit std::atomic<Word> host_level = 0;

}  // namespace

ridgeline_status RIDGELINE_ENTRY(ridgeline, _call)(const Level* levels, const void* const* pointers,
                                                   const std::int64_t* sizes, const Word* numbers,
                                                   void* workspace, std::size_t workspace_bytes,
                                                   const ridgeline_threads* threads) {
  if (host_level.load(std::memory_order_relaxed) == 0)
    host_level.store(detect_level(), std::memory_order_relaxed);
  while (levels->level > host_level.load(std::memory_order_relaxed)) ++levels;
  if (levels->level == 0) return RIDGELINE_OLD_PROCESSOR;

  const core::Record tables{levels->kernel.tables};
  const std::span kinds = tables[tables.root<Tables>().number_kinds];
  auto* const scalars = static_cast<Scalar*>(alloca(sizeof(Scalar) * kinds.size()));
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const bool is_flag = kinds[i] == static_cast<Word>(Scalar::Kind::boolean);
    scalars[i] = is_flag ? Scalar(numbers[i] != 0) : Number{numbers[i], kinds[i]}.value();
  }
  return call(levels->kernel, {pointers, sizes, scalars, workspace, workspace_bytes, threads});
}

int RIDGELINE_ENTRY(ridgeline, _output_shape)(const Level* levels, int output,
                                              const std::int64_t* sizes, std::int64_t* shape) {
  return output_shape(levels->kernel.tables, output, sizes, shape);
}

}  // namespace ridgeline::embed
