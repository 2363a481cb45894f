#include "lab/roof/roof.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "core/fail.h"
#include "core/layout.h"
#include "core/machine.h"
#include "lab/cases/copies.h"
#include "lab/roof/probe.h"
#include "lab/timing/threads.h"

namespace ridgeline::lab {
namespace {

constexpr std::int64_t kibibyte = 1024;
constexpr std::int64_t mebibyte = kibibyte * kibibyte;
constexpr std::int64_t page_bytes = 4 * kibibyte;

std::int64_t units(std::int64_t bytes) { return core::ceil_div(bytes, unit_bytes); }

struct Method : ProbeStyle {
  Store store = Store::plain;
  std::int64_t parts = 1;  ///< that threads share out
};

/// One probe's share of one copy of the buffers.
struct Piece {
  Probe probe = nullptr;
  std::int64_t source = 0;
  std::int64_t read_units = 0;
  std::int64_t target = 0;
  std::int64_t written_units = 0;
};

/// Memory for some traffic: each copy holds the bytes only read, the updated, then the only
/// written.
class Buffers {
 public:
  Buffers(Traffic traffic, CacheState cache)
      : read_(units(traffic.bytes_read - traffic.bytes_updated)),
        updated_(units(traffic.bytes_updated)),
        written_(units(traffic.bytes_written - traffic.bytes_updated)),
        order_(rotation_order(traffic.working_set_bytes(), cache)) {
    // A load is slow if a store just before it has the same offset in a page, so keep them apart.
    constexpr std::int64_t page_units = page_bytes / unit_bytes;
    first_target_ =
        read_ < page_units ? read_ : (read_ / page_units + 1) * page_units + page_units / 2;
    copy_bytes_ = (first_target_ + updated_ + written_) * unit_bytes;
    memory_ = aligned_bytes(copy_bytes_ * std::ssize(order_), page_bytes);
    base_ = static_cast<std::byte*>(memory_.data());
    parallel_for(memory_.numel(), 16 * mebibyte, [&](std::int64_t begin, std::int64_t end) {
      std::memset(base_ + begin, 1, end - begin);
    });
  }

  bool rotates() const { return order_.size() > 1; }

  std::byte* next_copy() {
    next_ = next_ + 1 == order_.size() ? 0 : next_ + 1;
    return base_ + order_[next_] * copy_bytes_;
  }

  /// The same number for each part: one, or two if some bytes are updated and others only written.
  std::vector<Piece> pieces(Method method) const {
    const std::int64_t reads_beside_updates =
        written_ == 0 ? read_ : static_cast<double>(read_) * updated_ / (updated_ + written_);
    std::vector<Piece> pieces;
    for (std::int64_t part = 0; part < method.parts; ++part) {
      const auto add = [&](Store store, std::int64_t source, std::int64_t reads,
                           std::int64_t target, std::int64_t writes) {
        const auto before = [&](std::int64_t total, std::int64_t i) {
          return total * i / method.parts;
        };
        pieces.push_back({find_probe(store, method), (source + before(reads, part)) * unit_bytes,
                          before(reads, part + 1) - before(reads, part),
                          (target + before(writes, part)) * unit_bytes,
                          before(writes, part + 1) - before(writes, part)});
      };
      if (updated_ > 0 || written_ == 0) {
        add(Store::update, 0, reads_beside_updates, first_target_, updated_);
      }
      if (written_ > 0) {
        add(method.store, reads_beside_updates, read_ - reads_beside_updates,
            first_target_ + updated_, written_);
      }
    }
    return pieces;
  }

 private:
  std::int64_t read_;  // These four count units.
  std::int64_t updated_;
  std::int64_t written_;
  std::int64_t first_target_ = 0;
  std::int64_t copy_bytes_ = 0;
  std::vector<std::int64_t> order_;
  std::size_t next_ = 0;
  Tensor memory_;
  std::byte* base_ = nullptr;
};

Timer timer_for(const std::shared_ptr<Buffers>& buffers, Method method, int threads) {
  const std::vector<Piece> pieces = buffers->pieces(method);
  const std::int64_t in_a_part = std::ssize(pieces) / method.parts;
  const auto run = [=](std::byte* copy, std::int64_t begin, std::int64_t end, std::int64_t passes) {
    for (std::int64_t i = begin * in_a_part; i < end * in_a_part; ++i) {
      const Piece& piece = pieces[i];
      piece.probe({copy + piece.source, piece.read_units, copy + piece.target, piece.written_units,
                   passes});
    }
  };
  const Loop loop = [=](std::int64_t count) {
    // A small kernel can cost less than a call of the probe, so the probe loops by itself.
    if (pieces.size() == 1 && !buffers->rotates()) return run(buffers->next_copy(), 0, 1, count);
    for (; count > 0; --count) {
      std::byte* const copy = buffers->next_copy();
      if (method.parts == 1) {
        run(copy, 0, 1, 1);
      } else {
        parallel_for(method.parts, 1,
                     [&](std::int64_t begin, std::int64_t end) { run(copy, begin, end, 1); });
      }
    }
  };
  return Timer::of_loop(loop, {.num_threads = threads});
}

/// Leaves out only what cannot win, since each trial costs a few passes over the working set.
std::vector<std::int64_t> part_counts(std::int64_t bytes, std::int64_t threads) {
  if (threads == 1 || bytes < 32 * kibibyte) return {1};
  std::vector<std::int64_t> counts;
  if (bytes <= 2 * mebibyte) counts.push_back(1);
  if (bytes <= threads * 16 * mebibyte) {
    // Mid-sized work can be fastest on a few of many threads.
    for (std::int64_t some = threads; some > 1; some /= 4) counts.push_back(some);
  }
  // With small parts, a thread that is held up leaves its work to the others.
  if (bytes >= threads * 256 * kibibyte) counts.push_back(16 * threads);
  return counts;
}

/// The shortest of a few short blocks, for one call. Together they outlast a thread's waking.
double best_time(const Timer& timer) {
  std::int64_t calls = 1;
  double best = timer.time_block(calls);
  while (best < 50e-6) best = timer.time_block(calls *= 2);
  for (int blocks = best > 2e-3 ? 1 : 3; blocks > 0; --blocks) {
    best = std::min(best, timer.time_block(calls));
  }
  return best / calls;
}

struct Finalist {
  double seconds = HUGE_VAL;
  Method method;
};

/// Settles one choice at a time: the parts, the width, the streams, then prefetching. Then the
/// parts get a second trial, since one pause of another core makes threads look useless.
Finalist best_method(const std::shared_ptr<Buffers>& buffers, Traffic traffic, int threads,
                     Store store) {
  Finalist best;
  best.method.store = store;
  const auto try_each = [&]<class T, class Owner>(T Owner::* choice, const std::vector<T>& values) {
    for (const T value : values) {
      Method method = best.method;
      method.*choice = value;
      const double seconds = best_time(timer_for(buffers, method, threads));
      // A method that was timed in a bad moment must not lose for that.
      if (seconds < best.seconds && std::isfinite(best.seconds)) {
        best.seconds = std::min(best.seconds, best_time(timer_for(buffers, best.method, threads)));
      }
      if (seconds < best.seconds) best = {seconds, method};
    }
  };
  const std::int64_t bytes = traffic.working_set_bytes();
  const bool reads_matter =
      store != Store::copied && traffic.bytes_read - traffic.bytes_updated > bytes / 8;
  const bool from_main_memory =
      buffers->rotates() || bytes > core::machine().last_level_bytes_for(threads) / 2;
  const std::vector<std::int64_t> parts = part_counts(bytes, threads);
  try_each(&Method::parts, parts);
  if (store == Store::plain && traffic.bytes_read > 0 && from_main_memory) {
    try_each(&Method::narrow, {true});
  }
  if (reads_matter) try_each(&Method::streams, {2, 4});
  if (reads_matter || store == Store::plain) try_each(&Method::prefetch, {true});
  if (parts.size() > 1) try_each(&Method::parts, parts);
  return best;
}

void check(Traffic traffic) {
  if (traffic.bytes() <= 0 || traffic.bytes_updated < 0 ||
      traffic.bytes_updated > std::min(traffic.bytes_read, traffic.bytes_written)) {
    fail<ValueError>("roof: no loop reads {} bytes and writes {}, of which {} are both",
                     traffic.bytes_read, traffic.bytes_written, traffic.bytes_updated);
  }
}

}  // namespace

std::vector<Timer> roof_timers(Traffic traffic, int threads, CacheState cache) {
  check(traffic);
  const ThreadCount thread_count(threads);
  const auto buffers = std::make_shared<Buffers>(traffic, cache);
  std::vector finalists = {best_method(buffers, traffic, threads, Store::plain)};
  if (traffic.bytes_written > traffic.bytes_updated) {
    finalists.push_back(best_method(buffers, traffic, threads, Store::streaming));
  }
  if (traffic.bytes_read == traffic.bytes_written && traffic.bytes_updated == 0) {
    finalists.push_back(best_method(buffers, traffic, threads, Store::copied));
  }

  const Finalist fastest = std::ranges::min(finalists, {}, &Finalist::seconds);
  // Near the cache's size, a plain loop that has the cache to itself is no guide to the real
  // rounds.
  const std::int64_t cache_bytes = core::machine().last_level_bytes_for(threads);
  const bool borderline = traffic.working_set_bytes() > cache_bytes / 2 &&
                          traffic.working_set_bytes() < 2 * cache_bytes;
  std::vector<Timer> timers;
  for (const auto& [seconds, method] : finalists) {
    if (borderline || seconds <= 1.25 * fastest.seconds)
      timers.push_back(timer_for(buffers, method, threads));
  }
  // One thread wins the trials of sizable work whenever another core is held up for a moment.
  if (fastest.method.parts == 1 && threads > 1 && traffic.working_set_bytes() >= 256 * kibibyte) {
    Method shared = fastest.method;
    shared.parts = std::min<std::int64_t>(threads, traffic.working_set_bytes() / (128 * kibibyte));
    timers.push_back(timer_for(buffers, shared, threads));
  }
  return timers;
}

std::int64_t probed_bytes(Traffic traffic) {
  return unit_bytes *
         (units(traffic.bytes_read - traffic.bytes_updated) + 2 * units(traffic.bytes_updated) +
          units(traffic.bytes_written - traffic.bytes_updated));
}

double roof_from(Traffic traffic, std::span<const Measurement> measurements) {
  const std::int64_t moved = probed_bytes(traffic);
  double roof = 0;
  for (const Measurement& probe : measurements) roof = std::max(roof, moved / probe.median());
  return roof;
}

}  // namespace ridgeline::lab
