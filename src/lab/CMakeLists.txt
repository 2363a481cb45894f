ridgeline_layer(lab
  WITH cases commands compare fuzzer hunting report results roof running timing
  USES core)
target_link_libraries(layer_lab PRIVATE CLI11::CLI11 hwy::hwy nlohmann_json::nlohmann_json)
ridgeline_library(ridgeline_lab lab layer_lab)
target_link_libraries(ridgeline_lab PUBLIC ridgeline::core PRIVATE hwy::hwy ${CMAKE_DL_LIBS})
set_source_files_properties(results/machine.cpp PROPERTIES
  COMPILE_DEFINITIONS RIDGELINE_VERSION="${PROJECT_VERSION}")

# Highway includes probe.cpp again for each instruction set.
set_source_files_properties(roof/probe.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/roof)

# The report's style sheet and script are compiled in.
file(READ report/page.css PAGE_STYLE)
file(READ report/page.js PAGE_SCRIPT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.css report/page.js)
configure_file(report/assets.h.in report_assets.h @ONLY)
target_include_directories(layer_lab PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_library(ridgeline_lab_main STATIC main.cpp)
add_library(ridgeline::lab_main ALIAS ridgeline_lab_main)
set_target_properties(ridgeline_lab_main PROPERTIES EXPORT_NAME lab_main)
target_link_libraries(ridgeline_lab_main PUBLIC ridgeline::lab)
