#include "ridgeline/named_operator.h"

#include "core/fail.h"
#include "frontend/recording.h"
#include "runtime/dispatch.h"
#include "runtime/eager.h"

namespace ridgeline {
namespace {

using frontend::Recording;

ops::Match choose(const void* overloads, std::span<const Argument> arguments, bool has_out,
                  bool several) {
  ops::Match match =
      frontend::resolve(*static_cast<const ops::OverloadSet*>(overloads), arguments, has_out);
  if (match.overload().op->gives_several() != several) {
    fail<TypeError>("{} has {}, so use {}", match.overload().name(),
                    several ? "one result" : "several results",
                    several ? "call" : "call_for_several");
  }
  return match;
}

Tensor call_in_general(const void* overloads, std::span<const Argument> arguments,
                       const Tensor* out) {
  if (core::active_recorder != nullptr)
    return Recording::active().record(choose(overloads, arguments, out != nullptr, false),
                                      arguments, out);
  // With one overload there is nothing to choose, and lowering checks the arguments' kinds.
  const std::vector<ops::Signature>& all =
      static_cast<const ops::OverloadSet*>(overloads)->signatures;
  const ir::Overload overload =
      out != nullptr && all.size() == 1 && all[0].takes_out
          ? ir::Overload{all[0].overload.op, ir::Form::out}
          : choose(overloads, arguments, out != nullptr, false).overload();
  boost::container::small_vector<Argument, 16> flat;
  if (out != nullptr) flat.emplace_back(*out);
  std::span<const Tensor> list;
  if (overload.op->takes_tensors) {
    if (arguments.empty() || arguments[0].kind() != Argument::Kind::tensors)
      fail<TypeError>("{}: the first argument must be a list of tensors", overload.name());
    list = arguments[0].tensors();
    arguments = arguments.subspan(1);
  }
  flat.insert(flat.end(), list.begin(), list.end());
  flat.insert(flat.end(), arguments.begin(), arguments.end());
  return runtime::call_single(*runtime::EagerKernel(overload, list.size()),
                              {flat.data(), flat.size()});
}

}  // namespace

NamedOperator::NamedOperator(std::string_view name) {
  const ops::OverloadSet& overloads = ops::overloads_of(name, ops::Style::cpp);
  overloads_ = &overloads;
  const ir::Overload first = overloads.signatures.front().overload;
  if (overloads.signatures.size() == 1 && !first.op->takes_tensors && !first.op->gives_several())
    only_kernel_ = &*runtime::EagerKernel(first);
}

Tensor NamedOperator::call(std::span<const Argument> arguments) const {
  if (only_kernel_ == nullptr || core::active_recorder != nullptr) [[unlikely]]
    return core::translating_bad_alloc(
        [&] { return call_in_general(overloads_, arguments, nullptr); });
  return runtime::call_single(*only_kernel_, arguments);
}

Tensor NamedOperator::call_out(Tensor& out, std::span<const Argument> arguments) const {
  return out = core::translating_bad_alloc(
             [&] { return call_in_general(overloads_, arguments, &out); });
}

std::vector<Tensor> NamedOperator::call_for_several(
    std::span<const Argument> arguments, std::optional<std::int64_t> expected_count) const {
  const ops::Match match = choose(overloads_, arguments, false, true);
  const ir::Overload overload = match.overload();
  if (core::active_recorder == nullptr)
    return runtime::call(*runtime::EagerKernel(overload), arguments);
  if (overload.op->has(ir::trait::returns_pair)) expected_count = 2;
  if (!expected_count) {
    fail<RuntimeError>(
        "{}: inside fuse the number of results is not known; use chunk, select or slice",
        overload.name());
  }
  Recording& recording = Recording::active();
  return recording.unpack(recording.record(match, arguments, nullptr), *expected_count,
                          overload.name());
}

}  // namespace ridgeline
