# The target ridgeline_llvm: LLVM 19's headers, and its static libraries for the host and for NVPTX.

find_package(LLVM 19.1 CONFIG QUIET HINTS /usr/lib/llvm-19/lib/cmake/llvm)
if(NOT LLVM_FOUND)
  message(FATAL_ERROR
    "Ridgeline's engine needs LLVM 19 with its static libraries. On Debian or Ubuntu:\n"
    "  apt-get install llvm-19-dev libzstd-dev zlib1g-dev\n"
    "Elsewhere, install it and pass -DLLVM_DIR=<prefix>/lib/cmake/llvm.")
endif()

llvm_map_components_to_libnames(llvm_libraries orcjit nativecodegen NVPTX linker bitreader)
add_library(ridgeline_llvm INTERFACE)
target_include_directories(ridgeline_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ridgeline_llvm INTERFACE ${llvm_libraries})
