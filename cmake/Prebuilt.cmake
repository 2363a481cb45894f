# Stands in for the engine and the lab on a host that has no LLVM. RIDGELINE_PREBUILT is an unpacked
# bundle of scripts/gpu.sh, with their libraries and the headers that the Python package needs.

foreach(name ridgeline ridgeline_core ridgeline_lab fmt)
  file(GLOB file ${RIDGELINE_PREBUILT}/lib/lib${name}.so*)
  string(REPLACE ridgeline_ "" alias ${name})
  add_library(prebuilt_${alias} SHARED IMPORTED)
  set_target_properties(prebuilt_${alias} PROPERTIES IMPORTED_LOCATION ${file})
endforeach()
target_include_directories(prebuilt_core INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(prebuilt_ridgeline INTERFACE prebuilt_core)
target_link_libraries(prebuilt_lab INTERFACE prebuilt_core)
add_library(ridgeline::ridgeline ALIAS prebuilt_ridgeline)
add_library(ridgeline::lab ALIAS prebuilt_lab)
add_library(fmt::fmt ALIAS prebuilt_fmt)

add_library(Boost::headers INTERFACE IMPORTED)
target_include_directories(Boost::headers INTERFACE ${RIDGELINE_PREBUILT}/include)
