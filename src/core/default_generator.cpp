// The default generator, and the stream of its own that each forked child gets.

#include <pthread.h>

#include <atomic>
#include <random>

#include "core/philox.h"
#include "ridgeline/detail/lazy.h"
#include "ridgeline/generator.h"

namespace ridgeline {
namespace {

/// Philox's streams 0 and 1 give masks and random values. Those from here on give children's seeds.
constexpr std::uint32_t first_child_stream = 2;

/// Null until the first use. A child forked before then draws a seed from the system itself.
constinit std::atomic<Generator*> instance = nullptr;

/// Since the last `manual_seed`.
constinit std::atomic<std::uint32_t> children = 0;
/// Whether the user chose the present seed.
constinit std::atomic<bool> is_seeded = false;
/// Among its siblings, of the child that this thread is forking.
constinit thread_local std::uint32_t child_number = 0;

void number_child() { child_number = children++; }

/// The seed follows from the parent's state and the child's number, so a seeded program repeats
/// from run to run. The parent's stream is untouched.
void seed_child() {
  const Generator* const parent = instance;
  if (parent == nullptr) return;
  // The first child of a seeded parent goes on with that stream, so work that is moved into one
  // child process keeps its values. Its own children are numbered apart from its siblings.
  const bool continues = is_seeded.exchange(false) && child_number == 0;
  children = continues ? std::uint32_t{1} << 31 : 0;
  if (continues) return;
  const auto words =
      core::philox(parent->seed(), parent->offset(), first_child_stream + child_number);
  default_generator().manual_seed(std::uint64_t{words[1]} << 32 | words[0]);
}

[[gnu::constructor]] void watch_for_forks() { pthread_atfork(number_child, nullptr, seed_child); }

}  // namespace

Generator& default_generator() {
  if (Generator* const made = instance.load(std::memory_order_acquire)) [[likely]]
    return *made;
  return *detail::publish_first(instance, [] {
    std::random_device entropy;
    return Generator(std::uniform_int_distribution<std::uint64_t>()(entropy));
  });
}

void manual_seed(std::uint64_t seed) {
  default_generator().manual_seed(seed);
  children = 0;
  is_seeded = true;
}

}  // namespace ridgeline
