// Kernel::explain: a call's schedule as text.

#include "core/fail.h"
#include "ir/print.h"
#include "runtime/schedule.h"

namespace ridgeline {
namespace {

/// Each stage of the loop IR, but for those that a pass left as they were.
runtime::PassObserver print_stages(const ir::Graph& graph, std::string& text) {
  return [&, before = std::string()](std::string_view pass,
                                     const runtime::Schedule& schedule) mutable {
    std::string now = print(graph, schedule.program);
    text += now == before ? fmt::format("== after {}: no change ==\n\n", pass)
                          : fmt::format("== after {} ==\n{}\n", pass, now);
    before = std::move(now);
    for (std::size_t i = 1; pass == "fusion" && i < schedule.splits.size(); ++i) {
      const auto [why_stored, why_own_loop] = schedule.splits[i - 1];
      text += fmt::format(
          "loop {} is not computed where it is read: {}\nloop {} does not share loop {}: {}\n\n", i,
          why_stored, i, i + 1, why_own_loop);
    }
  };
}

}  // namespace

std::string Kernel::explain(std::span<const Argument> arguments, ExplainOptions options) const {
  return core::translating_bad_alloc([&] {
    const ir::Graph& graph = impl_->graph;
    std::string stages = options.ir ? fmt::format("== graph ==\n{}\n", print(graph)) : "";
    const runtime::Schedule schedule = runtime::make_schedule(
        *impl_, arguments, options.ir ? print_stages(graph, stages) : nullptr);
    backend::Explanation out{graph, schedule.program, options, std::move(stages)};
    if (options.ir) out.line("== launches ==");
    out.line("{} for {}", backend::counted(std::ssize(schedule.program.statements), "fusion group"),
             backend::for_device(schedule.device).describe(schedule.device));
    for (const auto& launch : schedule.launches) {
      launch->describe(out);
      if (options.ir && launch != schedule.launches.back())
        out.line("\nthe launch ends here: {}", launch->why_it_ends);
    }
    return std::move(out.text);
  });
}

}  // namespace ridgeline
