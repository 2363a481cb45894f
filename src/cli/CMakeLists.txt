find_package(CLI11 REQUIRED)

# The command is a library, so that the Python package can ship it too.
ridgeline_library(ridgeline_cli cli
  command.cpp
  graph_file.cpp
  targets.cpp
)
target_compile_definitions(ridgeline_cli PRIVATE RIDGELINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ridgeline_cli PRIVATE
  ridgeline::ridgeline ridgeline::lab ridgeline_suites CLI11::CLI11)

add_executable(ridgeline_command main.cpp)
set_target_properties(ridgeline_command PROPERTIES OUTPUT_NAME ridgeline)
target_include_directories(ridgeline_command PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ridgeline_command PRIVATE ridgeline::cli)
