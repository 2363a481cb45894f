// The stand-ins and the pending work of one call of a jitted function.
//
// Each operation on a stand-in is recorded, or else NumPy makes it, on the arrays themselves. All
// this rests on one rule: no plain array that the running code can reach shares memory with a
// stand-in. `Watcher` keeps the rule, and suspends the session before code that it cannot see.
#pragma once

#include <thread>

#include "jit/budget.h"
#include "jit/events.h"
#include "jit/pending.h"

namespace ridgeline::python::jit {

/// A loop over fewer elements takes NumPy less time than it takes us to record and launch it.
inline constexpr std::int64_t large_count = 1 << 14;

class Session : public std::enable_shared_from_this<Session> {
 public:
  /// `log` is null, or a list for the entries that `ridgeline._jit.report` reads.
  /// `before_using_argument` runs before such an operation is recorded, and may suspend.
  Session(Listener& listener, nb::handle log, std::function<void()> before_using_argument);
  Session(const Session&) = delete;
  ~Session();

  /// The session of a stand-in.
  static Session& of(nb::handle stand_in);

  StandIns& stand_ins() { return stand_ins_; }
  /// Whether the running code is that of this session, and its calls are seen.
  bool is_in_watched_code() const;
  Budget& budget() { return budget_; }
  /// Whether pending work reads or writes an argument.
  bool uses_arguments() const { return pending_.uses_arguments(); }
  bool has_recorded() const { return has_recorded_; }

  /// Records or makes the call. Requires `is_in_watched_code()`.
  nb::object apply(const NumpyCall& call);

  /// Runs all pending work, and reveals every stand-in. Any thread may call it. `cause` is for the
  /// log: text, or what is about to be called.
  void suspend(nb::handle cause);
  // These run the pending work if it has grown too much.
  /// Call before NumPy allocates an array.
  void release_orphans();
  /// Call before a line, in which NumPy may allocate without our knowing.
  void bound_memory();
  /// Call at the end of a loop's body.
  void bound_depth();

  /// While it lives, other threads wait to change the session. It waits for them in turn.
  class Lock {
   public:
    explicit Lock(Session& session);
    Lock(const Lock&) = delete;
    ~Lock();

   private:
    Session& session_;
  };

 private:
  /// Null, with `reason` set for the log, if NumPy must make the call.
  nb::object try_to_record(const NumpyCall& call, const Operands& operands, bool& is_view,
                           std::string& reason);
  bool is_worth_a_lookup(const NumpyCall& call, const Operands& operands) const;
  bool touches_pending_work(const Operands& operands, bool may_write) const;
  nb::object record(const NumpyCall& call, const Operands& operands, Operation operation,
                    std::string& failure);
  nb::object run_in_numpy(const NumpyCall& call, const Operands& operands, bool is_view);
  nb::object lend(const NumpyCall& call, const Operands& operands);
  void adopt_result(nb::handle array);
  bool may_defer();

  /// If `run` throws, the pending work is dropped.
  void flush(const std::function<void()>& run);
  void flush_all();
  void note_kernel(std::span<Operation* const> operations, const KernelCall& call);
  void log(const char* kind, nb::handle subject, nb::handle detail);

  Listener& listener_;
  nb::handle log_;
  std::function<void()> before_using_argument_;
  StandIns stand_ins_;
  Pending pending_;
  Budget budget_;
  int suspensions_ = 0;
  bool has_recorded_ = false;
  /// NumPy's settings for floating-point errors when `raises_` was found, or null.
  nb::object error_state_;
  bool raises_ = false;
  std::thread::id lock_holder_;
  int lock_depth_ = 0;
  std::uint64_t turns_given_ = 0;
  std::uint64_t turns_done_ = 0;
};

/// Makes a call that has `self` among its arguments, from any code on any thread.
nb::object apply(nb::handle self, const NumpyCall& call);

/// Makes `self` a plain array that has its elements, if it is a stand-in.
void expose(nb::handle self, const char* cause);

}  // namespace ridgeline::python::jit
