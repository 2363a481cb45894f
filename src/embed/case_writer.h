// The records of one case: its numbers, its outputs' shapes, and its phases.
#pragma once

#include "embed/phase_writer.h"

namespace ridgeline::embed {

class CaseWriter {
 public:
  /// The probes' programs must have had their outputs arranged. Throws NotRows.
  CaseWriter(const Lowerer& lowerer, const Probes& probes);

  /// Grows `workspace` to what the case needs.
  CaseRecords write(const Planning& planning, WorkspaceLayout& workspace) const;

  const std::vector<std::vector<Monomial>>& output_shapes() const { return output_shapes_; }

 private:
  void find_phases();
  void bind_numbers();

  const Lowerer& lowerer_;
  const Probes& probes_;
  std::vector<Rows> phases_;
  std::vector<Case::Binding> bindings_;
  std::vector<numbers::Step> steps_;  ///< those that depend on a call's numbers
  std::vector<bool> varies_;          ///< for each slot
  std::vector<std::vector<Monomial>> output_shapes_;
};

}  // namespace ridgeline::embed
