// TorchScript IR text, parsed but not yet understood.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontend/scanner.h"
#include "ir/graph.h"

namespace ridgeline::torchscript {

using frontend::locate, frontend::Position;

struct Use {
  std::string_view name;  ///< with its %
  Position position;
};

struct Definition : Use {
  ir::Type type;
  std::string_view type_text;
};

struct Attribute {
  std::string_view name;
  std::string_view text;  ///< its meaning depends on the node's type
};

struct BlockSyntax;

struct NodeSyntax {
  std::vector<Definition> results;
  std::string_view kind;  ///< "aten::add"
  Position position;      ///< of the kind
  std::vector<Attribute> attributes;
  std::vector<Use> arguments;
  std::vector<BlockSyntax> blocks;
};

struct BlockSyntax {
  std::vector<Definition> parameters;
  std::vector<NodeSyntax> nodes;
  std::vector<Use> results;
};

/// The result points into `text`. Throws ValueError with the file, line and column.
BlockSyntax parse(std::string_view text, std::string_view source_name);

}  // namespace ridgeline::torchscript
