include(${PROJECT_SOURCE_DIR}/cmake/LLVM.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/SLEEF.cmake)

# The engine: every folder here but core, lab and cli.
ridgeline_library(ridgeline ridgeline
  graph/bind.cpp
  graph/call.cpp
  graph/element.cpp
  graph/graph.cpp
  graph/numbers.cpp
  graph/operator.cpp
  graph/pointwise.cpp
  graph/primitives.cpp
  graph/reduce.cpp
  graph/result_layout.cpp
  graph/specialise.cpp
  graph/value.cpp
  graph/operators/activation.cpp
  graph/operators/arithmetic.cpp
  graph/operators/bitwise.cpp
  graph/operators/comparison.cpp
  graph/operators/copy.cpp
  graph/operators/division.cpp
  graph/operators/dropout.cpp
  graph/operators/fill.cpp
  graph/operators/join.cpp
  graph/operators/loss.cpp
  graph/operators/math.cpp
  graph/operators/normalisation.cpp
  graph/operators/reduction.cpp
  graph/operators/script.cpp
  graph/operators/selection.cpp
  graph/operators/split.cpp
  graph/operators/tracer.cpp
  graph/operators/view.cpp
  reference/arithmetic.cpp
  reference/interpreter.cpp
  torchscript/constants.cpp
  torchscript/import.cpp
  torchscript/parser.cpp
  torchscript/scanner.cpp
  plan/bands.cpp
  plan/blocks.cpp
  plan/common_rows.cpp
  plan/domain.cpp
  plan/draft.cpp
  plan/fusion.cpp
  plan/loop_plan.cpp
  plan/overlap.cpp
  plan/passes.cpp
  plan/pieces.cpp
  codegen/draws.cpp
  codegen/half.cpp
  codegen/lanes.cpp
  codegen/math.cpp
  codegen/primitives.cpp
  cpu/band_launch.cpp
  cpu/body.cpp
  cpu/code_cache.cpp
  cpu/compiler.cpp
  cpu/frame.cpp
  cpu/launch.cpp
  cpu/moves.cpp
  cpu/no_teardown.cpp
  cpu/reduce.cpp
  cpu/rows.cpp
  cpu/sleef.cpp
  cpu/target.cpp
  runtime/dispatch.cpp
  runtime/eager.cpp
  runtime/executable.cpp
  runtime/explain.cpp
  runtime/inspect.cpp
  runtime/kernel.cpp
  runtime/named_operator.cpp
  runtime/ops.cpp
  runtime/recording.cpp
  runtime/schedule.cpp
)
target_link_libraries(ridgeline PUBLIC ridgeline::core PRIVATE ridgeline_llvm)
add_dependencies(ridgeline ridgeline_sleef)
# Threads' caches have destructors in this library.
target_link_options(ridgeline PRIVATE LINKER:-z,nodelete)
# See cpu/no_teardown.cpp.
target_link_options(ridgeline PRIVATE LINKER:--wrap=__cxa_atexit)
