# ridgeline_export(<name> FILE <graph> [INPUTS <description>...] [LEVELS <level>...] [DYNAMIC])
#
# Runs `ridgeline export` at build time, and again whenever the graph's file changes. Linking the
# target <name> gives a program <name>.h and lib<name>.a, and no other file of Ridgeline's. The file
# may be the output of a custom command in the same folder. Set RIDGELINE_COMMAND to run another
# command than this installation's, such as the Python package's for a .pt2 file.
function(ridgeline_export name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "DYNAMIC" "FILE" "INPUTS;LEVELS")
  if(NOT arg_FILE OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ridgeline_export(${name} ...) takes FILE, and then INPUTS, LEVELS or DYNAMIC")
  endif()
  cmake_path(ABSOLUTE_PATH arg_FILE)
  set(command ridgeline::command)
  set(depends ${arg_FILE} ${command})
  if(RIDGELINE_COMMAND)
    set(command ${RIDGELINE_COMMAND})
    set(depends ${arg_FILE})
  elseif(NOT CMAKE_CROSSCOMPILING AND TARGET ridgeline::ridgeline)
    list(APPEND depends ridgeline::ridgeline)
  endif()
  list(TRANSFORM arg_INPUTS PREPEND --input=)
  list(TRANSFORM arg_LEVELS PREPEND --level=)
  if(arg_DYNAMIC)
    list(APPEND arg_INPUTS --dynamic)
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}_exported)
  set(files ${folder}/${name}.h ${folder}/lib${name}.a)
  add_custom_command(OUTPUT ${files} DEPENDS ${depends} VERBATIM COMMENT "Exporting ${name}"
    COMMAND ${command} export ${arg_FILE} ${arg_INPUTS} ${arg_LEVELS} --name ${name} -o ${folder})
  add_custom_target(${name}_export DEPENDS ${files})
  add_library(${name} INTERFACE)
  add_dependencies(${name} ${name}_export)
  target_include_directories(${name} INTERFACE ${folder})
  target_link_libraries(${name} INTERFACE ${folder}/lib${name}.a m)
endfunction()
