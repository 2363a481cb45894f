# The target ridgeline_llvm: LLVM's headers, and its static libraries for the host and for NVPTX.

llvm_map_components_to_libnames(llvm_libraries orcjit nativecodegen NVPTX linker bitreader)
add_library(ridgeline_llvm INTERFACE)
target_include_directories(ridgeline_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
if(LLVM_VERSION_MAJOR EQUAL 18)
  # Its headers count on an include that GCC 15's library no longer makes.
  target_compile_options(ridgeline_llvm INTERFACE "SHELL:-include cstdint")
endif()
target_link_libraries(ridgeline_llvm INTERFACE ${llvm_libraries})
