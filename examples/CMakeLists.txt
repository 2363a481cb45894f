# Part of Ridgeline's build, and also a project of its own that uses an installed Ridgeline:
#   cmake -S examples -B out -DCMAKE_PREFIX_PATH=<prefix> && cmake --build out
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(ridgeline_examples LANGUAGES C CXX)
  find_package(ridgeline 0.2 REQUIRED)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(own_kernel own_kernel.cpp)
target_link_libraries(own_kernel PRIVATE ridgeline::lab_main)
target_compile_options(own_kernel PRIVATE -O3)

if(TARGET ridgeline::ridgeline)
  add_executable(fuse fuse.cpp)
  target_link_libraries(fuse PRIVATE ridgeline::ridgeline)

  ridgeline_export(residual_rms_norm FILE embed/residual_rms_norm.rlg INPUTS x=float32[*,4096])
  add_executable(exported embed/exported.c)
  target_link_libraries(exported PRIVATE residual_rms_norm)

  add_executable(prepared embed/prepared.cpp)
  target_link_libraries(prepared PRIVATE ridgeline::ridgeline)
endif()
