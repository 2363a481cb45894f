# Runs when the wheel's files are installed in `package`, with `command`, `prefix`, `patchelf` and
# `nm` set. It copies in each library that our command loads, but for the runtimes of C and C++.
# A copy gets a name of our own, as libzstd.so.1 becomes libridgeline_zstd.so.1, and `prefix` before
# each of its symbols.
#
# The loader keeps one library for each name, and binds a symbol to the first library that has it.
# Under their usual names, our copies would be handed to any package that is imported after us and
# needs another version, and theirs to us if they came first.

cmake_policy(VERSION 3.25)

function(run)
  execute_process(COMMAND ${ARGN}
    OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" output "${output}")
  set(output ${output} PARENT_SCOPE)
endfunction()

# Sets `output` to the dynamic symbols of `file`, each as NAME or NAME@VERSION.
function(list_symbols file which)
  run(${nm} --dynamic ${which} --format=just-symbols ${file})
  list(TRANSFORM output REPLACE @@ @)
  set(output ${output} PARENT_SCOPE)
endfunction()

function(rename_symbols file)
  if(NOT ARGN)
    return()
  endif()
  list(TRANSFORM ARGN REPLACE "^([^@]+).*" "\\1 ${prefix}\\1\n" OUTPUT_VARIABLE lines)
  file(WRITE ${file}.names ${lines})
  run(${patchelf} --rename-dynamic-symbols ${file}.names ${file})
  file(REMOVE ${file}.names)
endfunction()

# CMake's own search of dependencies misses those that a conda compiler's RPATH leads to.
run(ldd ${command})
set(loaded ${output})
list(FILTER loaded INCLUDE REGEX " => ")
list(FILTER loaded EXCLUDE REGEX "^\t(.*ld-linux|libridgeline|lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+)\\.so)")

set(replacements)
set(libraries ${package}/lib/libridgeline_sleef.so)
foreach(line IN LISTS loaded)
  if(NOT line MATCHES "^\tlib([^ ]+) => (/.+) \\(0x")
    message(FATAL_ERROR "Cannot bundle a library:${line}")
  endif()
  set(our_name libridgeline_${CMAKE_MATCH_1})
  list(APPEND replacements --replace-needed lib${CMAKE_MATCH_1} ${our_name})
  list(APPEND libraries ${package}/lib/${our_name})
  run(${patchelf} --set-soname ${our_name} --output ${package}/lib/${our_name} ${CMAKE_MATCH_2})
endforeach()

file(GLOB binaries ${package}/*.so ${package}/bin/* ${package}/lib/*)
foreach(file IN LISTS binaries)
  run(${patchelf} ${replacements} ${file})
endforeach()

if(NOT prefix)
  return()
endif()
set(theirs)
foreach(file IN LISTS libraries)
  list_symbols(${file} --defined-only)
  list(APPEND theirs ${output})
  rename_symbols(${file} ${output})
endforeach()
foreach(file IN LISTS binaries)
  list_symbols(${file} --undefined-only)
  set(others ${output})
  list(REMOVE_ITEM others ${theirs})
  list(REMOVE_ITEM output ${others})
  rename_symbols(${file} ${output})
endforeach()
