# Each folder of src is a target that sees only its own headers and those of the folders that it
# uses, so an #include that goes against the order does not compile. To that end `src` is on no
# target's include path. A target has a folder of links to its headers instead.

# Declares the object library for src/`folder` and the subfolders WITH, from all the sources there.
# It may include what USES names, what those use in turn, and with LLVM also LLVM's headers. The
# target is "layer_" and the folder's path, with "_" for "/".
function(ridgeline_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LLVM" "" "WITH;USES")
  set(root ${PROJECT_SOURCE_DIR}/src)
  string(REPLACE / _ target layer_${folder})

  set(headers)
  set(sources)
  foreach(part . ${arg_WITH})
    file(GLOB found CONFIGURE_DEPENDS RELATIVE ${root} ${root}/${folder}/${part}/*.h)
    list(APPEND headers ${found})
    file(GLOB found CONFIGURE_DEPENDS ${root}/${folder}/${part}/*.cpp)
    list(APPEND sources ${found})
  endforeach()
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")

  set(links ${PROJECT_BINARY_DIR}/src/${target}/headers)
  file(REMOVE_RECURSE ${links})
  foreach(header IN LISTS headers)
    cmake_path(GET header PARENT_PATH parent)
    file(MAKE_DIRECTORY ${links}/${parent})
    file(CREATE_LINK ${root}/${header} ${links}/${header} SYMBOLIC)
  endforeach()

  add_library(${target} OBJECT ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include ${links})
  list(TRANSFORM arg_USES REPLACE / _)
  list(TRANSFORM arg_USES PREPEND layer_)
  target_link_libraries(${target} PUBLIC ${arg_USES} fmt::fmt Boost::headers)
  if(arg_LLVM)
    target_link_libraries(${target} PRIVATE ridgeline_llvm)
  endif()
  if(RIDGELINE_FUZZERS)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
  set_property(DIRECTORY APPEND PROPERTY RIDGELINE_LAYERS ${target})
endfunction()

# The shared library `target`, known to users as ridgeline::`alias`, from the layers' targets that
# follow. It exports only our namespace. Any minor release may change the ABI, so that number is
# part of its name.
function(ridgeline_library target alias)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(${target} SHARED ${objects})
  add_library(ridgeline::${alias} ALIAS ${target})
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${alias} LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN LINKER_LANGUAGE CXX
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions LINKER:--gc-sections
    LINKER:--as-needed)
  # An RPATH adds to those of whoever loads the library, where a RUNPATH would hide them.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()
