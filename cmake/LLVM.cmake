# The target ridgeline_llvm: LLVM's headers, and its static libraries for the host and for NVPTX.

llvm_map_components_to_libnames(llvm_libraries orcjit nativecodegen NVPTX linker bitreader)
add_library(ridgeline_llvm INTERFACE)
target_include_directories(ridgeline_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ridgeline_llvm INTERFACE ${llvm_libraries})
