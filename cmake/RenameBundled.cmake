# Runs when the wheel's files are installed, with `package` and `patchelf` set. It gives each library
# that we bundle a name of our own, as libzstd.so.1 becomes libridgeline_zstd.so.1.
#
# The loader keeps one library for each name. Under its usual name, our copy would be handed to any
# package that is imported after us and needs another version, and theirs to us if they came first.

file(GLOB bundled ${package}/lib/*)
list(FILTER bundled EXCLUDE REGEX "/libridgeline[^/]*$")

set(replacements)
foreach(file IN LISTS bundled)
  if(IS_SYMLINK ${file})
    file(REMOVE ${file})
    continue()
  endif()
  execute_process(COMMAND ${patchelf} --print-soname ${file}
    OUTPUT_VARIABLE usual_name OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "^lib" "libridgeline_" our_name ${usual_name})
  set(renamed ${package}/lib/${our_name})
  file(RENAME ${file} ${renamed})
  execute_process(COMMAND ${patchelf} --set-soname ${our_name} ${renamed} COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND replacements --replace-needed ${usual_name} ${our_name})
endforeach()

file(GLOB binaries ${package}/*.so ${package}/bin/* ${package}/lib/*)
foreach(file IN LISTS binaries)
  execute_process(COMMAND ${patchelf} ${replacements} ${file} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
