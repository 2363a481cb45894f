#include "core/gpu/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <string>
#include <vector>

#include "core/fail.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline::cuda {
namespace {

constexpr const char* library_name = "libcuda.so.1";
constexpr int least_capability = 8;

/// The driver's threads and mappings do not survive a fork.
constinit std::atomic<bool> has_started = false;
constinit std::atomic<bool> lost_in_fork = false;
[[maybe_unused]] const int watches_forks =
    pthread_atfork(nullptr, nullptr, [] { lost_in_fork = has_started.load(); });

struct Loaded {
  Driver driver;
  std::string failure;                  ///< why there is no device at all
  std::vector<std::string> objections;  ///< for each device; empty if it is usable
};

std::string describe(const Driver& driver, const char* name, int status) {
  const char* text = nullptr;
  driver.cuGetErrorString.unchecked(status, &text);
  return fmt::format("{} failed: {} (CUDA error {})", name, text != nullptr ? text : "unknown",
                     status);
}

std::string objection_to(const Driver& driver, int ordinal) {
  int device = 0;
  int major = 0;
  int minor = 0;
  int status = driver.cuDeviceGet.unchecked(&device, ordinal);
  if (status != success) return describe(driver, driver.cuDeviceGet.name, status);
  status = driver.cuDeviceGetAttribute.unchecked(&major, attribute_capability_major, device);
  if (status != success) return describe(driver, driver.cuDeviceGetAttribute.name, status);
  if (major >= least_capability) {
    int has_pools = 0;
    driver.cuDeviceGetAttribute.unchecked(&has_pools, attribute_has_pools, device);
    return has_pools != 0 ? ""
                          : "its driver has no memory pools, as on some virtual GPUs, and "
                            "Ridgeline needs them";
  }
  driver.cuDeviceGetAttribute.unchecked(&minor, attribute_capability_minor, device);
  return fmt::format("it has compute capability {}.{}, and Ridgeline needs {}.0 or later", major,
                     minor, least_capability);
}

void find(void* library, auto& function) {
  function.unchecked =
      reinterpret_cast<decltype(function.unchecked)>(dlsym(library, function.name));
}

Loaded load() {
  Loaded loaded;
  Driver& driver = loaded.driver;
  void* const library = dlopen(library_name, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    loaded.failure = fmt::format("NVIDIA's driver could not be loaded ({})", dlerror());
    return loaded;
  }
  const auto require = [&](auto& function) {
    find(library, function);
    if (function.unchecked != nullptr) return;
    loaded.failure = fmt::format("NVIDIA's driver lacks {}; it needs CUDA 11.3", function.name);
  };
#define RIDGELINE_FIND(name, ...) require(driver.name);
  RIDGELINE_DRIVER_FUNCTIONS(RIDGELINE_FIND)
#undef RIDGELINE_FIND
  if (!loaded.failure.empty()) return loaded;

  int count = 0;
  if (const int status = driver.cuInit.unchecked(0); status != success) {
    loaded.failure = describe(driver, driver.cuInit.name, status);
    return loaded;
  }
  has_started = true;
  driver.cuDeviceGetCount.unchecked(&count);
  for (int i = 0; i < count; ++i) loaded.objections.push_back(objection_to(driver, i));
  return loaded;
}

const Loaded& loaded() {
  return detail::lazy([] { return load(); });
}

}  // namespace

const Driver& driver() { return loaded().driver; }

int device_count() { return lost_in_fork ? 0 : static_cast<int>(loaded().objections.size()); }

Device current_device() {
  // Only a driver that some library has started can have a current context. Starting it here would
  // keep a forked child from using a GPU.
  int ordinal = 0;
  if (void* const library = lost_in_fork ? nullptr : dlopen(library_name, RTLD_NOW | RTLD_NOLOAD)) {
    auto ask = Driver().cuCtxGetDevice;
    find(library, ask);
    if (ask.unchecked == nullptr || ask.unchecked(&ordinal) != success) ordinal = 0;
    dlclose(library);
  }
  return {DeviceType::cuda, static_cast<std::uint8_t>(ordinal)};
}

bool is_usable(Device device) {
  return device.type == DeviceType::cuda && device.index < device_count() &&
         loaded().objections[device.index].empty();
}

void check_usable(Device device) {
  if (is_usable(device)) [[likely]]
    return;
  if (device.type != DeviceType::cuda) fail<ValueError>("{} is no GPU", name(device));
  const std::string reason = [&]() -> std::string {
    if (lost_in_fork) {
      return "CUDA was started before this process was forked; use the spawn start method";
    }
    if (!loaded().failure.empty()) return loaded().failure;
    if (device.index < device_count()) return loaded().objections[device.index];
    return fmt::format("the number of GPUs is {}", device_count());
  }();
  fail<RuntimeError>("device {} is not available: {}", name(device), reason);
}

void fail_driver_call(const char* name, int status) {
  throw RuntimeError(describe(driver(), name, status));
}

}  // namespace ridgeline::cuda
