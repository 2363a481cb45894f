# The target ridgeline_sleef: a copy of SLEEF under a name of our own, which the engine opens when
# it first needs it. Under its usual name it would be taken for the newer SLEEF that PyTorch needs.

find_library(RIDGELINE_SLEEF sleef)
find_program(RIDGELINE_PATCHELF patchelf)
if(NOT RIDGELINE_SLEEF OR NOT RIDGELINE_PATCHELF)
  message(FATAL_ERROR
    "Ridgeline's engine needs the shared library SLEEF, and patchelf. On Debian or Ubuntu:\n"
    "  apt-get install libsleef-dev patchelf")
endif()

set(RIDGELINE_SLEEF_COPY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libridgeline_sleef.so CACHE INTERNAL "")
add_custom_command(OUTPUT ${RIDGELINE_SLEEF_COPY} DEPENDS ${RIDGELINE_SLEEF} VERBATIM
  COMMAND ${RIDGELINE_PATCHELF} --set-soname libridgeline_sleef.so
    --output ${RIDGELINE_SLEEF_COPY} ${RIDGELINE_SLEEF})
add_custom_target(ridgeline_sleef DEPENDS ${RIDGELINE_SLEEF_COPY})
