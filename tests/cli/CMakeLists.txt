ridgeline_test(cli LIBRARIES ridgeline::lab ridgeline::ridgeline ridgeline_suites SOURCES
  command_test.cpp
  suites_test.cpp
)
target_include_directories(cli_test PRIVATE ${PROJECT_SOURCE_DIR}/benchmarks)
target_compile_definitions(cli_test PRIVATE RIDGELINE="$<TARGET_FILE:ridgeline_command>")
add_dependencies(cli_test ridgeline_command)
