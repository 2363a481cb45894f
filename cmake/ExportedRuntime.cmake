# The code that each exported library carries: the folders that run a prepared call, compiled again
# as one object file. The layer `embed/jit` holds its bytes.
#
# Our namespace has a placeholder's name in it, which an export replaces with one of its own.

set(placeholder ridgeline_0000000000000000)
file(GLOB sources CONFIGURE_DEPENDS numbers/*.cpp backend/cpu/run/*.cpp embed/run/*.cpp)
add_library(exported_runtime OBJECT ${sources})
set_target_properties(exported_runtime PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(exported_runtime PRIVATE layer_embed_run)
target_compile_definitions(exported_runtime PRIVATE ridgeline=${placeholder})
# It must link into any program, however this build is instrumented.
target_compile_options(exported_runtime PRIVATE
  -O2 -g0 -fno-lto -fno-sanitize=all -U_GLIBCXX_ASSERTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

set(object ${CMAKE_CURRENT_BINARY_DIR}/exported_runtime.bin)
set(header ${PROJECT_SOURCE_DIR}/include/ridgeline/embedded.h)
add_custom_command(OUTPUT ${object} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:exported_runtime> ${object}
  DEPENDS exported_runtime $<TARGET_OBJECTS:exported_runtime>)
set_source_files_properties(embed/jit/included.cpp PROPERTIES OBJECT_DEPENDS "${object};${header}")
target_compile_definitions(layer_embed_jit PRIVATE
  RIDGELINE_RUNTIME_PREFIX="${placeholder}"
  RIDGELINE_RUNTIME_OBJECT="${object}"
  RIDGELINE_EMBEDDED_HEADER="${header}")
