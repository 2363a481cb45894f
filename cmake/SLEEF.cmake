# The target ridgeline_sleef: a copy of SLEEF under a name of our own, which the engine opens when
# it first needs it. Under its usual name it would be taken for the newer SLEEF that PyTorch needs.

set(RIDGELINE_SLEEF_COPY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libridgeline_sleef.so CACHE INTERNAL "")
add_custom_command(OUTPUT ${RIDGELINE_SLEEF_COPY} DEPENDS ${RIDGELINE_SLEEF} VERBATIM
  COMMAND ${RIDGELINE_PATCHELF} --set-soname libridgeline_sleef.so
    --output ${RIDGELINE_SLEEF_COPY} ${RIDGELINE_SLEEF})
add_custom_target(ridgeline_sleef DEPENDS ${RIDGELINE_SLEEF_COPY})
