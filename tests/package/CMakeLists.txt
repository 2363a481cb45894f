add_test(NAME installed_package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh
  ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
set_tests_properties(installed_package PROPERTIES
  LABELS package ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})

if(RIDGELINE_PYTHON)
  add_test(NAME bundled_libraries COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_bundled.sh
    ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(bundled_libraries PROPERTIES LABELS package)
endif()
