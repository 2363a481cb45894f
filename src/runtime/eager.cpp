#include "runtime/eager.h"

#include "core/fail.h"
#include "core/per_thread.h"
#include "core/shared_cache.h"
#include "frontend/builder.h"
#include "ridgeline/detail/lazy.h"

namespace ridgeline::runtime {
namespace {

/// A list that grows from call to call needs a new kernel each time, so each thread keeps those
/// that it used last, up to this many items in all. An item takes some hundreds of bytes.
struct ListKernels : core::SharedCache<std::tuple<const void*, ir::Form, std::size_t>, KernelImpl> {
  ListKernels() : SharedCache(1 << 16) {}
};
constinit thread_local ListKernels* list_kernels = nullptr;

}  // namespace

constinit decltype(EagerKernel::slots_) EagerKernel::slots_{};

void EagerKernel::find_or_build(ir::Overload overload, std::size_t list_length) {
  if (list_length > ir::max_outputs)
    fail<ValueError>("{}: a list has more than {} items", overload.name(), ir::max_outputs);
  const auto build = [&] {
    return core::translating_bad_alloc(
        [&] { return frontend::eager_graph(overload, list_length); });
  };
  if (list_length < long_list) {
    kernel_ = detail::publish_first(slot_of(overload, list_length), build);
    return;
  }
  const auto share = [&] { return std::make_shared<const KernelImpl>(build()); };
  // A thread that is exiting has no cache any more.
  const bool has_cache =
      list_kernels != nullptr || core::create_for_thread(list_kernels) != nullptr;
  owner_ = has_cache ? list_kernels->find_or({overload.op, overload.form, list_length}, share,
                                             list_length)
                     : share();
  kernel_ = owner_.get();
}

}  // namespace ridgeline::runtime
