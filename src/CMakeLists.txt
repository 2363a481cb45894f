# The engine: libridgeline, from one target for each folder. See cmake/Layers.cmake.

include(${PROJECT_SOURCE_DIR}/cmake/LLVM.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/SLEEF.cmake)

ridgeline_layer(numbers USES core)
ridgeline_layer(ir USES numbers)
ridgeline_layer(ops WITH definitions USES ir)
ridgeline_layer(frontend WITH rlg torchscript USES ops)
ridgeline_layer(reference USES ops)
ridgeline_layer(passes USES ir)
ridgeline_layer(codegen LLVM USES ir)
ridgeline_layer(backend USES passes)
foreach(device backend/cpu backend/cuda)
  # Only `jit` sees LLVM, so planning and launching work without it.
  ridgeline_layer(${device}/plan USES backend)
  ridgeline_layer(${device}/jit LLVM USES ${device}/plan codegen)
endforeach()
ridgeline_layer(backend/cpu/run USES backend/cpu/plan)
ridgeline_layer(backend/cpu USES backend/cpu/jit backend/cpu/run)
ridgeline_layer(backend/cuda USES backend/cuda/jit)
ridgeline_layer(backend/registry USES backend/cpu backend/cuda)
ridgeline_layer(runtime USES frontend reference backend)
ridgeline_layer(embed/run USES backend/cpu/run)
ridgeline_layer(embed/jit LLVM USES embed/run backend/cpu/jit)
ridgeline_layer(embed USES embed/jit backend/cpu runtime)
include(${PROJECT_SOURCE_DIR}/cmake/ExportedRuntime.cmake)
# Generated code calls SLEEF's functions by name. See cmake/Bundle.cmake.
set_source_files_properties(backend/cpu/jit/sleef.cpp PROPERTIES
  COMPILE_DEFINITIONS RIDGELINE_BUNDLED_PREFIX="${RIDGELINE_BUNDLED_PREFIX}")

get_property(layers DIRECTORY PROPERTY RIDGELINE_LAYERS)
ridgeline_library(ridgeline ridgeline ${layers})
target_link_libraries(ridgeline PUBLIC ridgeline::core PRIVATE ridgeline_llvm)
add_dependencies(ridgeline ridgeline_sleef)
# Threads' caches have destructors in this library.
target_link_options(ridgeline PRIVATE LINKER:-z,nodelete)
# See backend/cpu/jit/no_teardown.cpp.
target_link_options(ridgeline PRIVATE LINKER:--wrap=__cxa_atexit)
