ridgeline_test(cli SOURCES command_test.cpp LIBRARIES ridgeline::lab ridgeline::ridgeline)
target_compile_definitions(cli_test PRIVATE RIDGELINE="$<TARGET_FILE:ridgeline_command>")
add_dependencies(cli_test ridgeline_command)
