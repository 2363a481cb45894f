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

[[gnu::noinline]] Tensor call_with_list(ir::Overload overload, std::span<const Argument> all) {
  const std::size_t position = *overload.op->spread_list;
  const std::size_t at = position + (overload.form == ir::Form::out ? 1 : 0);
  const ir::Parameter& parameter = overload.op->parameters[position];
  if (all.size() <= at || all[at].kind() != Argument::Kind::tensors)
    fail<TypeError>("{}: {} must be a list of tensors", overload.name(), parameter.name);
  const std::span<const Tensor> list = all[at].tensors();
  boost::container::small_vector<Argument, 16> flat(all.begin(),
                                                    all.begin() + static_cast<std::ptrdiff_t>(at));
  for (const Tensor& item : list)
    flat.push_back(item.defined() || parameter.type != "Indices" ? Argument(item) : Argument());
  flat.insert(flat.end(), all.begin() + static_cast<std::ptrdiff_t>(at) + 1, all.end());
  return runtime::call_single(*runtime::EagerKernel(overload, list.size()),
                              {flat.data(), flat.size()});
}

}  // namespace

Tensor NamedOperator::call_in_general(std::span<const Argument> all, const Tensor* out) const {
  const std::span<const Argument> arguments = all.subspan(out != nullptr ? 1 : 0);
  const auto resolve = [&] { return choose(overloads_, arguments, out != nullptr, false); };
  return core::translating_bad_alloc([&] {
    if (core::active_recorder != nullptr)
      return Recording::active().record(resolve(), arguments, out);
    // With one overload there is nothing to choose, and lowering checks the arguments' kinds.
    const auto& forms = static_cast<const ops::OverloadSet*>(overloads_)->signatures;
    const ir::Overload overload =
        forms.size() == 1 && forms[0].takes_out
            ? ir::Overload{forms[0].overload.op, out ? ir::Form::out : ir::Form::plain}
            : resolve().overload();
    return overload.op->spread_list ? call_with_list(overload, all)
                                    : runtime::call_single(*runtime::EagerKernel(overload), all);
  });
}

NamedOperator::NamedOperator(std::string_view name) {
  const ops::OverloadSet& overloads = ops::overloads_of(name, ops::Style::cpp);
  overloads_ = &overloads;
  const ir::Overload first = overloads.signatures.front().overload;
  if (overloads.signatures.size() == 1 && !first.op->spread_list && !first.op->gives_several())
    only_kernel_ = &*runtime::EagerKernel(first);
}

Tensor NamedOperator::call(std::span<const Argument> arguments) const {
  if (only_kernel_ == nullptr || core::active_recorder != nullptr) [[unlikely]]
    return call_in_general(arguments, nullptr);
  return runtime::call_single(*only_kernel_, arguments);
}

Tensor NamedOperator::call_out(Tensor& out, std::span<const Argument> arguments) const {
  boost::container::small_vector<Argument, 16> all{out};
  all.insert(all.end(), arguments.begin(), arguments.end());
  return out = call_in_general({all.data(), all.size()}, &out);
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
