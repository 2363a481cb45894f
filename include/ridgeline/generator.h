// The state behind random numbers.
#pragma once

#include <atomic>
#include <cstdint>

namespace ridgeline {

/// A seed and an offset into that seed's stream. Each use advances the offset by its element count.
/// Threads may share a generator: each gets a part of the stream of its own.
class Generator {
 public:
  explicit Generator(std::uint64_t seed, std::uint64_t offset = 0) : seed_(seed), offset_(offset) {}

  std::uint64_t seed() const { return seed_.load(std::memory_order_relaxed); }
  std::uint64_t offset() const { return offset_.load(std::memory_order_relaxed); }

  void manual_seed(std::uint64_t seed, std::uint64_t offset = 0) {
    seed_.store(seed, std::memory_order_relaxed);
    offset_.store(offset, std::memory_order_relaxed);
  }

  /// Takes the next `count` positions and returns the first.
  std::uint64_t advance(std::uint64_t count) {
    return offset_.fetch_add(count, std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> seed_;
  std::atomic<std::uint64_t> offset_;
};

/// Used where no generator is given. Its seed starts at random, and differs in each forked child.
Generator& default_generator();

/// Seeds the default generator, at offset zero. The next forked child goes on with this stream, and
/// the seeds of later ones follow from it.
void manual_seed(std::uint64_t seed);

}  // namespace ridgeline
