include(GoogleTest)

# `target` goes to build/tests, links the libraries named, and may include our internal headers.
function(ridgeline_test_settings target)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${target} PRIVATE ${ARGN} fmt::fmt Boost::headers)
endfunction()

# One test program, build/tests/`name`_test, from SOURCES. Its tests have the label `name`. A SLOW
# one is neither built nor run unless `make test-full` asks for it.
function(ridgeline_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SLOW" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  ridgeline_test_settings(${name}_test ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Tests spend their time in the libraries, and compile in half the time unoptimised.
  target_compile_options(${name}_test PRIVATE -O0)
  if(arg_SLOW)
    set_target_properties(${name}_test PROPERTIES EXCLUDE_FROM_ALL ON)
  else()
    gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
      PROPERTIES LABELS ${name} ENVIRONMENT RIDGELINE_VERIFY=1)
  endif()
endfunction()

add_subdirectory(lab)

# What the engine's tests share. Filling and comparing tensors is worth optimising.
add_library(test_support STATIC support/tensors.cpp)
ridgeline_test_settings(test_support)
target_link_libraries(test_support PUBLIC ridgeline::core GTest::gmock)

if(RIDGELINE_ENGINE)
  include(engine.cmake)
  add_subdirectory(cli)
  # The Python environment has NVIDIA's tools.
  if(RIDGELINE_PYTHON OR RIDGELINE_CUDA_TESTS)
    add_subdirectory(backend/cuda)
  endif()
  add_subdirectory(limits)
  add_subdirectory(package)
  add_subdirectory(processors)
  add_subdirectory(suites)
endif()
add_subdirectory(fuzz)
