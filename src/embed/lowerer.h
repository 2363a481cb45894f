// The loop IR of a prepared call, for given values of the sizes and numbers that vary.
#pragma once

#include "embed/signature.h"

namespace ridgeline::embed {

/// One value for each size of a signature, and for each of its NumberInputs.
struct Values {
  Dims sizes{};
  std::vector<Scalar> numbers{};
};

struct Lowered {
  ir::Program program;
  std::vector<ir::Folded> folded;
};

class Outputs;

/// It borrows both the graph and the signature.
struct Lowerer {
  const ir::Graph& graph;
  const Signature& signature;

  /// Throws what a call with these values would. `outputs` arranges the results, if it is given.
  Lowered lower(const Values& values, const Outputs* outputs = nullptr) const;
  bool can_lower(const Values& values) const;

  /// A program's slots for other numbers. Absent if its guards refuse those.
  std::optional<ir::NumberSlots> slots_for(const ir::Program& program, const Values& values) const;

  /// Where each external tensor claims to be. No two overlap, but for weights.
  const void* address_of(ir::Origin origin) const;
};

/// The results of a graph that its caller gives memory for.
class Outputs {
 public:
  /// Those are all that are not arguments which the call changes in place.
  explicit Outputs(const ir::Program& example);

  std::span<const DType> dtypes() const { return dtypes_; }

  /// Leaves the program with those outputs alone, each a row-major buffer of its own. Throws
  /// ValueError if they are not like the example's in number and dtype.
  void arrange(ir::Program& program) const;

 private:
  std::vector<bool> is_in_place_;
  std::vector<DType> dtypes_;
};

}  // namespace ridgeline::embed
