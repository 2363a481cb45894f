#include "frontend/rlg/writer.h"

#include "core/fail.h"
#include "core/tensor_impl.h"
#include "frontend/rlg/format.h"
#include "frontend/rlg/reader.h"
#include "frontend/rlg/weights.h"
#include "ir/print.h"

namespace ridgeline::rlg {
namespace {

/// Loaded weights are read-only, since they no longer share memory with anything. A write that
/// only some layouts or branches lead to one is left for the call to refuse.
void check_writes_no_weight(const ir::Graph& graph) {
  std::vector<bool> is_weight(graph.value_count);
  for (const auto& captured : graph.captured) is_weight[captured.id] = true;
  for (const std::int32_t position : graph.main.nodes) {
    const ir::Node& node = graph.nodes[position];
    const auto* const call = std::get_if<ir::OperatorCall>(&node.operation);
    if (call == nullptr || node.arguments.empty()) continue;
    const auto [op, form] = call->overload;
    if (!is_weight[form == ir::Form::out ? node.arguments.back() : node.arguments.front()])
      continue;
    if (form != ir::Form::plain || op->has(ir::trait::writes_input))
      fail<ValueError>("{} writes to a tensor that the kernel has captured; pass that tensor",
                       node.label);
    for (const ir::ValueId id : node.results) is_weight[id] = op->has(ir::trait::is_view);
  }
}

void check_size(const ir::Graph& graph, std::int64_t bytes) {
  for (const auto& [id, tensor] : graph.captured) {
    bytes += text_bytes(
        Weight{tensor.dtype(), detail::TensorImpl::checked(tensor).layout()}.stored_bytes());
    if (bytes > max_file_bytes) {
      fail<ValueError>(
          "the file would have more than the limit of {} bytes; pass the weights as inputs",
          max_file_bytes);
    }
  }
}

}  // namespace

core::Writer writer_of(const ir::Graph& graph) {
  check_writes_no_weight(graph);
  std::string text = fmt::format("ridgeline graph {}\n{}", version, ir::print(graph));
  check_graph(text, "the file would be refused: its text");
  check_size(graph, std::ssize(text));
  return [&graph, text = std::move(text)](const core::Sink& sink) {
    sink(text);
    for (std::size_t i = 0; i < graph.captured.size(); ++i)
      write_weight(i, graph.captured[i].value, sink);
    sink("end\n");
  };
}

}  // namespace ridgeline::rlg
