// Which sanitizers this build has. GCC says so with a macro, and Clang with a feature.
#pragma once

#ifdef __has_feature
#define RIDGELINE_HAS_FEATURE(name) __has_feature(name)
#else
#define RIDGELINE_HAS_FEATURE(name) 0
#endif

namespace ridgeline::core {

#if defined(__SANITIZE_ADDRESS__) || RIDGELINE_HAS_FEATURE(address_sanitizer)
inline constexpr bool checks_addresses = true;
#else
inline constexpr bool checks_addresses = false;
#endif

#if defined(__SANITIZE_THREAD__) || RIDGELINE_HAS_FEATURE(thread_sanitizer)
inline constexpr bool checks_races = true;
#else
inline constexpr bool checks_races = false;
#endif

}  // namespace ridgeline::core
