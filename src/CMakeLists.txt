include(${PROJECT_SOURCE_DIR}/cmake/LLVM.cmake)

# The engine: every folder here but core, lab and cli.
ridgeline_library(ridgeline ridgeline
  graph/bind.cpp
  graph/call.cpp
  graph/element.cpp
  graph/graph.cpp
  graph/numbers.cpp
  graph/operator.cpp
  graph/pointwise.cpp
  graph/result_layout.cpp
  graph/specialise.cpp
  graph/value.cpp
  graph/operators/arithmetic.cpp
  graph/operators/copy.cpp
  graph/operators/dropout.cpp
  graph/operators/script.cpp
  graph/operators/tracer.cpp
  graph/operators/view.cpp
  reference/interpreter.cpp
  torchscript/constants.cpp
  torchscript/import.cpp
  torchscript/parser.cpp
  torchscript/scanner.cpp
  plan/blocks.cpp
  plan/domain.cpp
  plan/draft.cpp
  plan/fusion.cpp
  plan/loop_plan.cpp
  plan/overlap.cpp
  plan/passes.cpp
  codegen/draws.cpp
  codegen/half.cpp
  codegen/primitives.cpp
  cpu/code_cache.cpp
  cpu/compiler.cpp
  cpu/frame.cpp
  cpu/launch.cpp
  cpu/moves.cpp
  cpu/rows.cpp
  cpu/target.cpp
  runtime/dispatch.cpp
  runtime/eager.cpp
  runtime/executable.cpp
  runtime/explain.cpp
  runtime/inspect.cpp
  runtime/kernel.cpp
  runtime/ops.cpp
  runtime/recording.cpp
  runtime/schedule.cpp
)
target_link_libraries(ridgeline PUBLIC ridgeline::core PRIVATE ridgeline_llvm)
# Threads' caches have destructors in this library.
target_link_options(ridgeline PRIVATE LINKER:-z,nodelete)
