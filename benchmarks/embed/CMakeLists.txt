# Exported and prepared calls beside the just-in-time compiler's.
set(graphs ${PROJECT_SOURCE_DIR}/examples/embed)
ridgeline_export(dequantise FILE ${graphs}/dequantise.rlg INPUTS q=int8[*,4096])
ridgeline_export(seeded_dropout FILE ${graphs}/seeded_dropout.rlg INPUTS x=float32[*,4096])

add_executable(embed_benchmark calls.cpp)
set_target_properties(embed_benchmark PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
target_compile_definitions(embed_benchmark PRIVATE GRAPHS="${graphs}")
target_link_libraries(embed_benchmark PRIVATE
  ridgeline::ridgeline ridgeline::lab_main residual_rms_norm dequantise seeded_dropout)
