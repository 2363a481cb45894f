// State of one thread that the warm path reaches in a single load.
#pragma once

#include <memory>

namespace ridgeline::core {

/// Makes `pointer` own a new T until this thread exits, and returns it. Returns null once the
/// thread's destructors have run, since other thread-local and static objects may still call us.
template <class T>
T* create_for_thread(T*& pointer) {
  static thread_local bool exited = false;
  struct Owner {
    T*& pointer;
    T value;
    explicit Owner(T*& published) : pointer(published), value() {}
    ~Owner() {
      pointer = nullptr;
      exited = true;
    }
  };
  if (exited) return nullptr;
  // Only a pointer goes in thread-local storage, which is scarce for a library loaded at run time.
  static thread_local const auto owner = std::make_unique<Owner>(pointer);
  pointer = &owner->value;
  return pointer;
}

}  // namespace ridgeline::core
