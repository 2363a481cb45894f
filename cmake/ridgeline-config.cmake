# What find_package(ridgeline) reads.

include(${CMAKE_CURRENT_LIST_DIR}/ridgeline-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/ridgeline-export.cmake)
