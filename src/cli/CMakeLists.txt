ridgeline_layer(cli USES runtime suites)
target_compile_definitions(layer_cli PRIVATE RIDGELINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(layer_cli PRIVATE CLI11::CLI11)

# The command is a library, so that the Python package can ship it too.
ridgeline_library(ridgeline_cli cli layer_cli layer_suites)
target_link_libraries(ridgeline_cli PRIVATE ridgeline::ridgeline ridgeline::lab)

add_executable(ridgeline_command main.cpp)
set_target_properties(ridgeline_command PROPERTIES OUTPUT_NAME ridgeline EXPORT_NAME command)
add_executable(ridgeline::command ALIAS ridgeline_command)
target_include_directories(ridgeline_command PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ridgeline_command PRIVATE ridgeline::cli Boost::headers)
