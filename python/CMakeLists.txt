# The target python_package makes an importable package in python/ridgeline of the build folder.

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/ridgeline)
add_custom_target(python_package ALL)

# Links rather than copies, so that an edit to Python source needs no build.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ridgeline ridgeline/*)
file(MAKE_DIRECTORY ${package})
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ridgeline/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

# The extension module ridgeline.`name`, from SOURCES. It may include our internal headers.
function(ridgeline_extension name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  nanobind_add_module(${name} NB_DOMAIN ridgeline NOMINSIZE NB_SUPPRESS_WARNINGS ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
  target_include_directories(${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/python/src)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} fmt::fmt Boost::headers)
  # A RUNPATH would hide the interpreter's RPATH. In a conda environment we would then load the
  # system's libstdc++, which may be too old for a PyTorch imported after us.
  target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/python-exports.map)
  add_dependencies(python_package ${name})
  install(TARGETS ${name}
    LIBRARY DESTINATION ridgeline COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

ridgeline_extension(_C
  SOURCES
    src/arrays/arrays.cpp
    src/arrays/dlpack.cpp
    src/arrays/numpy.cpp
    src/arrays/owner.cpp
    src/arrays/torch.cpp
    src/arrays/torch_modes.cpp
    src/arrays/torch_profiler.cpp
    src/arrays/torch_results.cpp
    src/arrays/torch_storage.cpp
    src/arrays/torch_threads.cpp
    src/calls/eager.cpp
    src/calls/invocation.cpp
    src/calls/kernel.cpp
    src/calls/kinds.cpp
    src/calls/matching.cpp
    src/calls/operators.cpp
    src/constants.cpp
    src/errors.cpp
    src/factories.cpp
    src/jit/call.cpp
    src/jit/events.cpp
    src/jit/frames.cpp
    src/jit/jitted.cpp
    src/jit/kernels.cpp
    src/jit/loans.cpp
    src/jit/memory.cpp
    src/jit/pending.cpp
    src/jit/reach.cpp
    src/jit/recipes.cpp
    src/jit/references.cpp
    src/jit/session.cpp
    src/jit/session_lending.cpp
    src/jit/stand_in_type.cpp
    src/jit/support.cpp
    src/jit/watcher.cpp
    src/module.cpp
    src/pickles.cpp
    src/tensor/accessors.cpp
    src/tensor/arithmetic.cpp
    src/tensor/indexing.cpp
    src/tensor/object.cpp
    src/tracing/dispatcher.cpp
    src/tracing/guards.cpp
    src/tracing/trace.cpp
    src/values.cpp
  LIBRARIES ridgeline::ridgeline Python::NumPy)
target_include_directories(_C SYSTEM PRIVATE ${RIDGELINE_DLPACK})
target_compile_definitions(_C PRIVATE RIDGELINE_VERSION="${PROJECT_VERSION}")

add_custom_command(OUTPUT ${package}/_ops.pyi
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR} ${Python_EXECUTABLE} -B -P
    ${CMAKE_CURRENT_SOURCE_DIR}/write_operator_stubs.py ${package}/_ops.pyi
  DEPENDS _C ridgeline write_operator_stubs.py
  VERBATIM)
add_custom_target(python_stubs DEPENDS ${package}/_ops.pyi)
install(FILES ${package}/_ops.pyi DESTINATION ridgeline COMPONENT python EXCLUDE_FROM_ALL)

add_subdirectory(src/lab)
if(RIDGELINE_PREBUILT)
  return()
endif()

ridgeline_extension(_command SOURCES src/command.cpp LIBRARIES ridgeline::cli ridgeline::ridgeline)
add_dependencies(python_package _command)

file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/ridgeline ${package}/bin/ridgeline SYMBOLIC)
add_dependencies(python_package python_stubs ridgeline_command)

# The wheel has our libraries, and all that they need but the runtimes of C and C++. It cannot hold
# links, so each library has only the name that it is loaded by.
target_link_options(ridgeline_command PRIVATE LINKER:--disable-new-dtags)
set_target_properties(ridgeline_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS ridgeline_command
  RUNTIME DESTINATION ridgeline/bin COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ridgeline_core ridgeline ridgeline_lab ridgeline_cli
  LIBRARY DESTINATION ridgeline/lib COMPONENT python EXCLUDE_FROM_ALL NAMELINK_SKIP)
install(PROGRAMS ${RIDGELINE_SLEEF_COPY} DESTINATION ridgeline/lib COMPONENT python EXCLUDE_FROM_ALL)
install(CODE "
    set(package \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/ridgeline\")
    set(command \"$<TARGET_FILE:ridgeline_command>\")
    set(prefix \"${RIDGELINE_BUNDLED_PREFIX}\")
    set(patchelf \"${RIDGELINE_PATCHELF}\")
    set(nm \"${CMAKE_NM}\")
    include(\"${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake\")"
  COMPONENT python EXCLUDE_FROM_ALL)
