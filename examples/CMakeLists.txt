add_executable(own_kernel own_kernel.cpp)
target_link_libraries(own_kernel PRIVATE ridgeline::lab_main)
target_compile_options(own_kernel PRIVATE -O3)
set_target_properties(own_kernel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
