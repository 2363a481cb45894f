// From the text of a graph file to a Graph. Errors give the file, line and column.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace ridgeline::rlg {

/// Whether the text claims to be a graph file, of any version.
bool has_header(std::string_view text);

/// Refuses a file by its first bytes and its size, so that it need not be read to its end.
void check_start(std::string_view start, std::size_t size, std::string_view source_name);

/// The graph's captured tensors are read-only.
ir::Graph read(std::string_view text, std::string_view source_name);

/// Throws what `read` would for the text up to the weights.
void check_graph(std::string_view text, std::string_view source_name);

}  // namespace ridgeline::rlg
