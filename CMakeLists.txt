cmake_minimum_required(VERSION 3.25)
project(ridgeline VERSION 0.1.0 LANGUAGES C CXX)

option(RIDGELINE_ENGINE "Build the engine and the command, which need LLVM 19" ON)
option(RIDGELINE_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(RIDGELINE_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Settings.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(Boost 1.74 REQUIRED)

add_subdirectory(src/core)
if(RIDGELINE_ENGINE)
  add_subdirectory(src)
endif()
add_subdirectory(src/lab)
if(RIDGELINE_ENGINE)
  add_subdirectory(benchmarks)
  add_subdirectory(src/cli)
endif()

if(RIDGELINE_TESTS)
  enable_testing()
  add_subdirectory(benchmarks/lab)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
