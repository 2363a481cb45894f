# The tests of the folders that make up libridgeline.

ridgeline_test(core
  SOURCES core/resources_test.cpp core/sanitizers_test.cpp core/tensor_test.cpp
  LIBRARIES test_support)

add_library(engine_support STATIC support/engine.cpp support/prepared.cpp)
ridgeline_test_settings(engine_support)
target_compile_options(engine_support PRIVATE -O0)
target_link_libraries(engine_support PUBLIC ridgeline::ridgeline test_support)

ridgeline_test(engine
  SOURCES
    backend/cpu/assembly_test.cpp
    backend/cpu/bands_test.cpp
    backend/cpu/executable_memory_test.cpp
    backend/cpu/loop_plan_test.cpp
    backend/cpu/permutation_test.cpp
    embed/prepared_test.cpp
    embed/random_test.cpp
    frontend/builder_test.cpp
    frontend/rlg/damage_test.cpp
    frontend/rlg/round_trip_test.cpp
    frontend/torchscript/compile_test.cpp
    ir/print_test.cpp
    ir/verify_test.cpp
    ops/dropout_test.cpp
    ops/indexing_test.cpp
    ops/operators_test.cpp
    ops/pointwise_test.cpp
    ops/reduction_test.cpp
    ops/resolver_test.cpp
    ops/table_test.cpp
    passes/passes_test.cpp
    runtime/fork_test.cpp
    runtime/interrupt_test.cpp
    runtime/kernel_test.cpp
    runtime/plan_cache_test.cpp
    runtime/process_test.cpp
    runtime/property_test.cpp
    runtime/random_graph_test.cpp
    runtime/row_graph_test.cpp
  LIBRARIES engine_support)

# It replaces the allocator, as the sanitizers do too.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  ridgeline_test(confined SOURCES embed/confined_test.cpp support/counting.c LIBRARIES engine_support)
  set_target_properties(confined_test PROPERTIES ENABLE_EXPORTS ON)
endif()

# tests/python/test_export.py builds and runs it, with libraries of its own. This shows it to the linter.
add_library(exported_calls OBJECT embed/exported_calls.c)
target_include_directories(exported_calls PRIVATE support)
target_link_libraries(exported_calls PRIVATE residual_rms_norm dequantise seeded_dropout)

ridgeline_test(threads SOURCES runtime/threads_test.cpp LIBRARIES engine_support)

# With the include path of `folder`, the compiler must find the header `used` and not `hidden`.
function(layering_test folder used hidden)
  string(REPLACE / _ target layer_${folder})
  add_test(NAME ${target}_sees_no_more_than_it_uses COMMAND_EXPAND_LISTS
    COMMAND sh -c "printf '#if __has_include(<${used}>) && !__has_include(<${hidden}>)\\nin order\\n#endif\\n' | \"$@\""
      -- ${CMAKE_CXX_COMPILER} -E -x c++ -
      "-I$<JOIN:$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>,;-I>")
  set_tests_properties(${target}_sees_no_more_than_it_uses PROPERTIES PASS_REGULAR_EXPRESSION "in order")
endfunction()
layering_test(passes ir/queries.h ops/table.h)
layering_test(runtime backend/backend.h backend/cpu/launch.h)
layering_test(backend/cpu backend/cpu/jit/compiler.h llvm/IR/Module.h)
layering_test(lab core/layout.h ir/graph.h)

target_include_directories(engine_test SYSTEM PRIVATE ${RIDGELINE_RANDOM123})

set_source_files_properties(frontend/rlg/damage_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "SAMPLE=\"${CMAKE_CURRENT_SOURCE_DIR}/frontend/rlg/format_1.rlg\"")

find_program(RIDGELINE_LLC llc HINTS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH NO_CACHE REQUIRED)
set_source_files_properties(backend/cpu/assembly_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "LLC=\"${RIDGELINE_LLC}\";NM=\"${CMAKE_NM}\";LIBRARY=\"$<TARGET_FILE:ridgeline>\"")

# The same properties, with fewer cases, on the code that lesser processors get.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  string(JOIN : tests Threads/*/2 Every* Dtypes/*/float32 Dtypes/*/float64 Dropout.Follows*
    Arithmetic.* Conversion.* Math.* Assembly.*This*)
  foreach(cpu x86-64-v2 x86-64-v3)
    add_test(NAME engine_on_${cpu} COMMAND engine_test --gtest_filter=${tests})
    set_tests_properties(engine_on_${cpu} PROPERTIES
      ENVIRONMENT "RIDGELINE_CPU=${cpu};RIDGELINE_TEST_SCALE=0.3;RIDGELINE_VERIFY=1"
      SKIP_REGULAR_EXPRESSION "processor can run")
  endforeach()
endif()
