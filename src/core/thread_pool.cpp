// The pool behind parallel_for.
//
// Each thread starts on the same part of the range in every call, so repeated calls find their data
// in that core's cache, and then helps with the others' parts. The caller never waits for a worker
// that has not started, so a sleeping or descheduled worker delays nobody.

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <cstring>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <system_error>
#include <thread>
#include <type_traits>
#include <utility>

#include "core/fail.h"
#include "core/layout.h"
#include "core/machine.h"
#include "core/parse.h"
#include "core/thread_host.h"
#include "ridgeline/threads.h"

namespace ridgeline {
namespace core {
namespace {

constexpr int max_threads = 1024;
constexpr std::int64_t max_chunks_per_thread = 16;
/// Long enough to bridge the gap between one operator and the next, even from Python.
constexpr std::chrono::microseconds spin_time{200};

/// Spins until `done()` or the spin time is up, and returns which.
template <class Done>
bool spin_until(const Done& done) {
  const auto spin_briefly = [&] {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    return false;
  };
  if (spin_briefly()) return true;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  while (std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();  // The thread that we wait for may need this very core.
    if (spin_briefly()) return true;
  }
  return false;
}

struct Job {
  detail::RangeFunction body;
  const void* context;
  std::int64_t count;
  std::int64_t chunk;
  int threads;
  femode_t float_mode{};  ///< the caller's, or flush-to-zero would apply to part of a tensor
  std::atomic<bool> failed = false;
  std::exception_ptr error{};
};

enum State : std::uint32_t { idle, asleep, posted, running };

/// One thread's mailbox and its part of the range, in one cache line.
struct alignas(64) Seat {
  std::atomic<std::uint32_t> state = idle;
  Job* job = nullptr;
  std::atomic<std::int64_t> next = 0;
  std::int64_t end = 0;
};

class Pool {
 public:
  /// Returns false, having done nothing, if the pool is in use.
  bool try_run(Job& job, const ThreadHost* host) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (host == nullptr) {
      if (job.threads > started_) start_workers(job.threads);
      job.threads = std::min(job.threads, started_);
    }
    fegetmode(&job.float_mode);
    const std::int64_t chunks = ceil_div(job.count, job.chunk);
    for (int i = 0; i < job.threads; ++i) {
      seats_[i].job = &job;
      seats_[i].next.store(chunks * i / job.threads, std::memory_order_relaxed);
      seats_[i].end = chunks * (i + 1) / job.threads;
    }
    host != nullptr ? run_on_host(job, *host) : run_on_workers(job);
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  void run_on_workers(Job& job) {
    for (int i = 1; i < job.threads; ++i) {
      if (seats_[i].state.exchange(posted) == asleep) seats_[i].state.notify_one();
    }
    work(job, 0);
    for (int i = 1; i < job.threads; ++i) withdraw_or_wait(seats_[i]);
  }

  void run_on_host(Job& job, const ThreadHost& host) {
    auto take_seat = [&] {
      const int index = host.index();
      if (index >= job.threads) return;
      femode_t own_mode{};
      fegetmode(&own_mode);
      fesetmode(&job.float_mode);
      work(job, index);
      fesetmode(&own_mode);
    };
    host.run([](void* data) { (*static_cast<decltype(take_seat)*>(data))(); }, &take_seat);
  }

  void start_workers(int threads) {
    // Workers inherit this mask, which leaves signals to the program's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    try {
      // They would also inherit the caller's affinity, which OpenMP may have cut to one core.
      const std::optional<cpu_set_t> processors = usable_processors();
      for (; started_ < threads; ++started_) {
        std::thread worker(&Pool::serve, this, started_);
        if (processors)
          pthread_setaffinity_np(worker.native_handle(), sizeof *processors, &*processors);
        worker.detach();
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  [[noreturn]] void serve(int index) {
    pthread_setname_np(pthread_self(), "ridgeline");
    Seat& seat = seats_[index];
    femode_t float_mode{};
    fegetmode(&float_mode);
    while (true) {
      std::uint32_t expected = posted;
      if (!spin_until([&] { return seat.state.load(std::memory_order_relaxed) == posted; })) {
        expected = idle;
        if (seat.state.compare_exchange_strong(expected, asleep)) seat.state.wait(asleep);
      } else if (seat.state.compare_exchange_strong(expected, running)) {
        if (std::memcmp(&float_mode, &seat.job->float_mode, sizeof float_mode) != 0) {
          float_mode = seat.job->float_mode;
          fesetmode(&float_mode);
        }
        work(*seat.job, index);
        seat.state.store(idle, std::memory_order_release);
      }
    }
  }

  void work(Job& job, int index) {
    try {
      for (int turn = 0; turn < job.threads; ++turn) {
        Seat& seat = seats_[(index + turn) % job.threads];
        while (seat.next.load(std::memory_order_relaxed) < seat.end) {
          const std::int64_t chunk = seat.next.fetch_add(1, std::memory_order_relaxed);
          if (chunk >= seat.end) break;
          const std::int64_t begin = chunk * job.chunk;
          job.body(job.context, begin, begin + std::min(job.chunk, job.count - begin));
        }
      }
    } catch (...) {
      if (!job.failed.exchange(true)) job.error = std::current_exception();
    }
  }

  static void withdraw_or_wait(Seat& seat) {
    std::uint32_t state = seat.state.load(std::memory_order_acquire);
    if (state == posted && seat.state.compare_exchange_strong(state, idle)) return;
    while (!spin_until([&] { return seat.state.load(std::memory_order_acquire) != running; })) {
    }
  }

  std::array<Seat, max_threads> seats_;
  std::atomic<bool> busy_ = false;
  int started_ = 1;  ///< seat 0 is the caller's
};

static_assert(std::is_trivially_destructible_v<Pool>, "its workers never stop");
constinit Pool pool;

/// Absent unless all of `text` is a positive number.
std::optional<int> parse_count(std::string_view text) {
  const std::optional<int> count = parse<int>(text);
  return count > 0 ? count : std::nullopt;
}

/// OMP_NUM_THREADS lists a count for each level of nesting, of which the first is ours. OpenMP
/// runtimes carry on without a value that they cannot read, and so do we.
std::optional<int> openmp_thread_count() {
  std::string_view list = environment("OMP_NUM_THREADS");
  list.remove_prefix(std::min(list.find_first_not_of(" \t+"), list.size()));
  return parse_count(list.substr(0, list.find_first_of(", \t")));
}

int default_thread_count() {
  const std::string_view text = environment("RIDGELINE_NUM_THREADS");
  if (text.empty()) {
    return std::min(openmp_thread_count().value_or(machine().processors), max_threads);
  }
  const std::optional<int> count = parse_count(text);
  if (!count || *count > max_threads) {
    fail<ValueError>("RIDGELINE_NUM_THREADS is \"{}\", not a number from 1 to {}", text,
                     max_threads);
  }
  return *count;
}

std::atomic<int> thread_count = 0;

[[gnu::tls_model("initial-exec")]] constinit thread_local const ThreadHost* thread_host = nullptr;

bool is_forked_child = false;
[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    is_forked_child = true;
    std::construct_at(&pool);  // The child has none of the workers, and starts anew.
  });
}

}  // namespace

HostedThreads::HostedThreads(const ThreadHost* host)
    : previous_(std::exchange(thread_host, host)) {}
HostedThreads::~HostedThreads() { thread_host = previous_; }

}  // namespace core

void detail::parallel_for(std::int64_t count, std::int64_t grain, RangeFunction body,
                          const void* context) {
  using namespace core;
  if (grain < 1) fail<ValueError>("parallel_for: the grain is {}, but must be positive", grain);
  if (count <= 0) return;
  const std::int64_t grains = ceil_div(count, grain);
  auto threads = static_cast<int>(std::min<std::int64_t>(get_num_threads(), grains));
  if (threads > 1 && thread_host != nullptr) threads = std::min(threads, thread_host->count());
  if (threads > 1) {
    const std::int64_t chunk = grain * ceil_div(grains, threads * max_chunks_per_thread);
    Job job{body, context, count, chunk, threads};
    const bool is_lost = is_forked_child && thread_host != nullptr && !thread_host->survives_fork;
    if (pool.try_run(job, is_lost ? nullptr : thread_host)) {
      if (job.error) std::rethrow_exception(job.error);
      return;
    }
  }
  body(context, 0, count);
}

int get_num_threads() {
  int count = core::thread_count.load(std::memory_order_relaxed);
  if (count == 0) core::thread_count.compare_exchange_strong(count, core::default_thread_count());
  return core::thread_count.load(std::memory_order_relaxed);
}

void set_num_threads(int count) {
  if (count < 1 || count > core::max_threads) {
    fail<ValueError>("set_num_threads: {} is not from 1 to {}", count, core::max_threads);
  }
  core::thread_count.store(count, std::memory_order_relaxed);
}

}  // namespace ridgeline
