# The libFuzzer program build/tests/`name`_fuzzer. Other builds only know how to compile it, which
# is what the lint needs.
function(ridgeline_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(RIDGELINE_FUZZERS)
    add_executable(${name}_fuzzer ${arg_SOURCES})
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzzer OBJECT EXCLUDE_FROM_ALL ${arg_SOURCES})
  endif()
  ridgeline_test_settings(${name}_fuzzer ${arg_LIBRARIES})
endfunction()

ridgeline_fuzzer(results
  SOURCES results_fuzzer.cpp results_mutator.cpp
  LIBRARIES ridgeline::lab nlohmann_json::nlohmann_json)

if(RIDGELINE_ENGINE)
  ridgeline_fuzzer(torchscript
    SOURCES kernels.cpp torchscript_fuzzer.cpp torchscript_mutator.cpp
    LIBRARIES engine_support)
  ridgeline_fuzzer(graph_file SOURCES graph_file_fuzzer.cpp kernels.cpp LIBRARIES engine_support)
endif()
