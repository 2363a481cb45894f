# The suites use the engine as any user would, through its public headers.
ridgeline_layer(suites USES lab)
# At -O2, GCC vectorises no loop of unknown length.
set_source_files_properties(plain_fused.cpp PROPERTIES COMPILE_OPTIONS -O3)
