ridgeline_test(lab_results LIBRARIES ridgeline::lab SOURCES
  comparison_test.cpp
  formats_test.cpp
  fuzzer_test.cpp
  recap_test.cpp
  result_commands_test.cpp
  statistics_test.cpp
)
# Google Benchmark's script needs SciPy, which Debian installs for the system's Python.
find_file(RIDGELINE_GOOGLE_COMPARE compare.py PATHS /usr/share/benchmark NO_DEFAULT_PATH)
find_program(RIDGELINE_SYSTEM_PYTHON python3 HINTS /usr/bin)
target_compile_definitions(lab_results_test PRIVATE
  LAB_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data"
  GOOGLE_COMPARE="${RIDGELINE_GOOGLE_COMPARE}" SYSTEM_PYTHON="${RIDGELINE_SYSTEM_PYTHON}")

add_subdirectory(harness)
