add_library(workloads STATIC workloads.cpp)
ridgeline_test_settings(workloads)
target_compile_options(workloads PRIVATE -O0)
target_link_libraries(workloads PUBLIC engine_support)

add_executable(print_digests print_digests.cpp)
ridgeline_test_settings(print_digests workloads)

ridgeline_test(levels SOURCES levels_test.cpp LIBRARIES ridgeline::ridgeline)
ridgeline_test(emulated SLOW SOURCES aarch64_test.cpp emulated_x86_test.cpp LIBRARIES workloads)
foreach(test levels_test emulated_test)
  target_compile_definitions(${test} PRIVATE PRINT_DIGESTS="$<TARGET_FILE:print_digests>")
  add_dependencies(${test} print_digests)
endforeach()

# The linter needs a command that compiles it.
add_library(run_loop_on_host OBJECT EXCLUDE_FROM_ALL run_loop.c)

set(aarch64 ${PROJECT_BINARY_DIR}/tests/aarch64)
add_custom_command(OUTPUT ${aarch64}/run_loop DEPENDS run_loop.c VERBATIM
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-aarch64-sleef.sh ${aarch64}
  COMMAND aarch64-linux-gnu-gcc -Wall -Wextra -Werror ${CMAKE_CURRENT_SOURCE_DIR}/run_loop.c
    -o ${aarch64}/run_loop -Wl,--no-as-needed,-rpath,${aarch64} ${aarch64}/libsleef.so.3 -lm)
add_custom_target(run_loop DEPENDS ${aarch64}/run_loop)
add_dependencies(emulated_test run_loop)
target_compile_definitions(emulated_test PRIVATE
  LLC="${RIDGELINE_LLC}" RUN_LOOP="${aarch64}/run_loop")
