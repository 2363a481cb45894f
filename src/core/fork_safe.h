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
  Locked() : lock_(mutex_) {
    static_cast<void>(watches_forks_);  // A template's member exists only if it is used.
    if (value_ == nullptr) value_ = new T();
  }
  T* operator->() const { return value_; }
  T& operator*() const { return *value_; }

 private:
  static void lock() { mutex_.lock(); }
  static void unlock() { mutex_.unlock(); }

  static constinit inline std::mutex mutex_;
  static constinit inline T* value_ = nullptr;
  /// Set as the library loads: on first use, a fork in another thread could miss the handlers.
  static inline const bool watches_forks_ = pthread_atfork(lock, unlock, unlock) == 0;

  std::lock_guard<std::mutex> lock_;
};

}  // namespace ridgeline::core
