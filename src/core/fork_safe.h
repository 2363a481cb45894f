// Process-wide state that a forked child can go on using.
#pragma once

#include <pthread.h>

#include <mutex>

namespace ridgeline::core {

/// The process's one T, locked while this object lives. The lock is also held across fork, so a
/// child never sees a half-made change. T is never destroyed: tensors and threads may outlive main.
/// Code that holds one of these must not take another, since fork takes them in no fixed order.
template <class T>
class Locked {
 public:
  Locked() : lock_(shared().mutex) {}
  T* operator->() const { return &shared().value; }
  T& operator*() const { return shared().value; }

 private:
  struct Shared {
    std::mutex mutex;
    T value;
  };

  static Shared& shared() {
    static Shared* const instance = [] {
      auto* const made = new Shared();
      const auto unlock = [] { shared().mutex.unlock(); };
      pthread_atfork([] { shared().mutex.lock(); }, unlock, unlock);
      return made;
    }();
    return *instance;
  }

  std::lock_guard<std::mutex> lock_;
};

}  // namespace ridgeline::core
