// A fusion group while it grows, from its writes back towards its loads.
#pragma once

#include "passes/domain.h"

namespace ridgeline::passes {

struct Group {
  /// The result of one instruction of an instance.
  struct Value {
    std::int32_t instance;
    std::int32_t position;
    bool operator==(const Value&) const = default;
  };
  /// A value that the group needs. It is loaded, unless the statement that wrote it is inlined.
  struct Read {
    Access access;
    std::optional<std::int32_t> writer;      ///< the last statement before it to write there
    std::optional<Value> index{};            ///< if the access is indexed
    std::optional<std::int32_t> instance{};  ///< what computes it in this group
  };
  /// A statement, inlined under one index map.
  struct Instance {
    const ir::Statement* statement;
    boost::container::small_vector<std::int32_t, 3>
        reads;  ///< for each of its loads, one of the group's `reads`
  };
  struct Write {
    Access access;
    std::int32_t instance;
  };

  ir::Domain domain;
  std::int32_t root;  ///< the statement that the group began with, which is the last of it to run
  std::vector<Read> reads{};
  std::vector<Instance> instances{};  ///< each before those that it depends on
  std::vector<Write> writes{};
  std::size_t code_size = 0;
  std::size_t operand_count = 0;

  // These two may split the group's dimensions, even if they fail. That changes no meaning.

  /// Finds which index of `writer` produced each element of one of the group's reads.
  std::optional<IndexMap> align_read(std::int32_t read, const ir::Statement& writer);
  /// Pairs the indices of the group and of `statement` in row-major order.
  std::optional<IndexMap> align_in_order(const ir::Statement& statement);

  /// The group as one statement, with common subexpressions shared.
  ir::Statement to_statement() const;
};

}  // namespace ridgeline::passes
