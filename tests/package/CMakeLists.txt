add_test(NAME installed_package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh
  ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
set_tests_properties(installed_package PROPERTIES
  LABELS package ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
