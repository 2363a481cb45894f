add_executable(lab_subjects subjects.cpp)
set_target_properties(lab_subjects PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_include_directories(lab_subjects PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(lab_subjects PRIVATE ridgeline::lab)

ridgeline_test(lab_harness LIBRARIES ridgeline::lab SOURCES
  caches_test.cpp
  case_test.cpp
  measurement_test.cpp
  outputs_test.cpp
  paired_run_test.cpp
  program_test.cpp
  roof_test.cpp
  selection_test.cpp
  terminal_test.cpp
  timer_test.cpp
  trial_test.cpp
)
target_compile_definitions(lab_harness_test PRIVATE
  SUBJECTS="$<TARGET_FILE:lab_subjects>" OWN_KERNEL="$<TARGET_FILE:own_kernel>")
add_dependencies(lab_harness_test lab_subjects own_kernel)
