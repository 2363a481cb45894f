#include "runtime/eager.h"

#include <map>
#include <memory>
#include <tuple>

#include "core/fail.h"
#include "core/fork_safe.h"
#include "frontend/eager_graph.h"
#include "frontend/recording.h"

namespace ridgeline::runtime {
namespace {

using Key = std::tuple<const ir::Schema*, ir::Form, std::size_t>;

const KernelImpl& kernel_for(ir::Overload overload, std::size_t list_length) {
  const core::Locked<std::map<Key, KernelImpl>> kernels;
  const Key key{overload.op, overload.form, list_length};
  if (const auto found = kernels->find(key); found != kernels->end()) return found->second;
  return kernels->try_emplace(key, frontend::eager_graph(overload, list_length)).first->second;
}

}  // namespace

std::shared_ptr<const KernelImpl> kernel_for_long_list(ir::Overload overload, std::size_t length) {
  constexpr std::size_t max_kept_items = 1 << 16;
  struct Kept {
    std::map<Key, std::shared_ptr<const KernelImpl>> kernels;
    std::size_t items = 0;
  };
  if (length > ir::max_outputs) {
    core::fail<ValueError>("{}: a list has more than {} items", overload.name(), ir::max_outputs);
  }
  Kept dropped;  // Destroyed after the lock is released.
  const core::Locked<Kept> kept;
  const Key key{overload.op, overload.form, length};
  if (const auto found = kept->kernels.find(key); found != kept->kernels.end())
    return found->second;
  if (kept->items + length > max_kept_items) std::swap(*kept, dropped);
  auto kernel = std::make_shared<const KernelImpl>(frontend::eager_graph(overload, length));
  kept->items += length;
  return kept->kernels[key] = std::move(kernel);
}

EagerOperator::EagerOperator(ir::Overload overload) : overload_(overload) {
  if (!overload.op->takes_tensors()) kernel_ = &kernel_for(overload, 0);
}

Tensor EagerOperator::call_indirectly(std::span<const Argument> arguments,
                                      Generator* generator) const {
  if (core::active_recorder != nullptr) {
    if (generator != nullptr) {
      core::fail<RuntimeError>("{}: inside fuse, give the generator to the kernel's run() instead",
                               overload_.name());
    }
    return frontend::Recording::active().record(overload_, arguments);
  }
  const std::size_t at = overload_.form == ir::Form::out ? 1 : 0;
  if (arguments.size() <= at || arguments[at].kind() != Argument::Kind::tensors) {
    core::fail<TypeError>("{}: the first argument must be a list of tensors", overload_.name());
  }
  const std::span<const Tensor> list = arguments[at].tensors();
  boost::container::small_vector<Argument, 16> flat(arguments.begin(), arguments.end());
  flat.insert(flat.erase(flat.begin() + at), list.begin(), list.end());
  if (list.size() > max_short_list) {
    return call_single(*kernel_for_long_list(overload_, list.size()), {flat.data(), flat.size()},
                       generator);
  }
  // A hit takes no lock.
  thread_local struct {
    ir::Overload overload;
    std::size_t length = 0;
    const KernelImpl* kernel = nullptr;
  } last;
  if (last.overload.op != overload_.op || last.overload.form != overload_.form ||
      last.length != list.size()) {
    last = {overload_, list.size(), &kernel_for(overload_, list.size())};
  }
  return call_single(*last.kernel, {flat.data(), flat.size()}, generator);
}

std::vector<Tensor> EagerOperator::call_for_several(
    std::span<const Argument> arguments, std::optional<std::int64_t> expected_length) const {
  if (core::active_recorder == nullptr) return runtime::call(*kernel_, arguments);
  if (overload_.op->has(ir::trait::returns_pair)) expected_length = 2;
  if (!expected_length) {
    core::fail<RuntimeError>(
        "{}: inside fuse the number of results is not known; use chunk, select or slice",
        overload_.name());
  }
  return frontend::Recording::active().unpack(call(arguments), *expected_length, overload_.name());
}

}  // namespace ridgeline::runtime
