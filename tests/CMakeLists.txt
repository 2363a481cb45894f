find_package(GTest REQUIRED)
include(GoogleTest)

# One test program, build/tests/`name`_test, from SOURCES. It may include our internal headers.
function(ridgeline_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  # Tests spend their time in the libraries, and compile in half the time unoptimised.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE
    ${arg_LIBRARIES} GTest::gmock GTest::gtest_main fmt::fmt Boost::headers)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

add_subdirectory(lab)

# What the engine's tests share. Filling and comparing tensors is worth optimising.
add_library(test_support STATIC support/tensors.cpp)
target_include_directories(test_support PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC ridgeline::core GTest::gmock PRIVATE fmt::fmt Boost::headers)

if(RIDGELINE_ENGINE)
  include(engine.cmake)
  add_subdirectory(cli)
endif()
