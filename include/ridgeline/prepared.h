// Calls that are compiled beforehand, in this process or into a library. docs/cpp.md is the guide.
#pragma once

#include <filesystem>

#include "ridgeline/embedded.h"
#include "ridgeline/kernel.h"

namespace ridgeline {

namespace detail {
struct PreparedImpl;
}

/// A kernel with all the plans and code that its calls can need. Copies share them.
class PreparedKernel {
 public:
  /// Each list may be written in braces, within the call.
  template <class T>
  struct List : std::span<const T> {
    using std::span<const T>::span;
    List(const std::initializer_list<T>& items) : std::span<const T>(items.begin(), items.size()) {}
  };
  struct Call {
    /// The first element of each tensor input, and then of each output. Outputs are row-major, and
    /// a result that is an input, changed in place, is not one of them.
    List<const void*> pointers{};
    /// The sizes that vary, in the order in which the inputs first have them.
    List<std::int64_t> sizes{};
    /// The number inputs that vary. If the kernel draws without a seed, a seed and an offset
    /// follow.
    List<Scalar> numbers{};
    /// It needs no alignment, keeps nothing between calls, and serves one call at a time.
    std::span<std::byte> workspace{};
    /// Null for the caller's thread alone.
    const ridgeline_threads* threads = nullptr;
  };

  /// Never compiles, allocates, locks or throws, so any number of threads may call it at once.
  [[nodiscard]] ridgeline_status operator()(const Call& call) const noexcept;

  /// Enough for any sizes, on that many threads.
  std::size_t workspace_bytes(int threads = 1) const;

  /// Sentences on what calls lack that the descriptions of the inputs seem to allow: sizes other
  /// than 0 and numbers that are refused, and numbers that could not vary. There are usually none.
  const std::vector<std::string>& caveats() const;

  std::size_t output_count() const;
  DType output_dtype(std::size_t output) const;
  /// Throws ValueError for sizes that a call would refuse.
  std::vector<std::int64_t> output_shape(std::size_t output, Ints sizes) const;

 private:
  friend struct detail::PreparedImpl;
  explicit PreparedKernel(std::shared_ptr<const detail::PreparedImpl> impl)
      : impl_(std::move(impl)) {}

  std::shared_ptr<const detail::PreparedImpl> impl_;
};

/// Each input is described as on the command line: "x=float32[*,4096]", "eps=1e-6" or "seed=int".
/// Those without a name are taken in order. Throws an Error that says why it cannot be done.
PreparedKernel prepare(const Kernel& kernel, const std::vector<std::string>& inputs);

/// Our own pool, with `get_num_threads()` threads, which this starts.
ridgeline_threads thread_pool();

struct ExportOptions {
  /// Of the C function and of the files.
  std::string name{};
  std::filesystem::path folder = ".";
  /// Any of x86-64, x86-64-v2, x86-64-v3 and x86-64-v4. By default, all but the second.
  std::vector<std::string> levels{};
};

/// Writes NAME.h and libNAME.a, which make the calls that `prepare` would, with no other file of
/// ours. They hold a copy of the kernel's weights. Returns the caveats.
std::vector<std::string> export_library(const Kernel& kernel,
                                        const std::vector<std::string>& inputs,
                                        const ExportOptions& options);

}  // namespace ridgeline
