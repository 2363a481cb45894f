// The nest that scans. Each lane goes down one column, so vectors never change the order.

#include "backend/cpu/jit/body.h"

namespace ridgeline::cpu {

void emit(FunctionBuilder& fn, nest::ScanColumns /*kind*/) {
  BodyEmitter body(fn);
  const auto scan = [&](const Columns& columns) {
    const auto add_row = [&](llvm::Value* row, const codegen::Values& so_far) -> codegen::Values {
      body.start_row(row);
      body.scanned = so_far[0];
      body.emit_at(columns);
      return {body.scanned};
    };
    fn.fold(fn.constant(0), fn.rows, 1, {body.start_scan(columns.lanes)}, add_row);
  };
  body.unless_narrow(scan, [&] { body.in_vectors(scan); });
}

}  // namespace ridgeline::cpu
