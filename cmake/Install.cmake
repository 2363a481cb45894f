# What `cmake --install` gives: the headers, the libraries, the command, and the files that
# find_package(ridgeline) and pkg-config read. The whole can be moved. python/ has the wheel's
# rules.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(DIRECTORY include/ridgeline TYPE INCLUDE)
install(TARGETS ridgeline_core ridgeline_lab ridgeline_lab_main EXPORT ridgeline
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

if(RIDGELINE_ENGINE)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET ridgeline_command APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
  install(TARGETS ridgeline ridgeline_command EXPORT ridgeline)
  install(TARGETS ridgeline_cli)
  # The engine looks for it beside itself.
  install(FILES ${RIDGELINE_SLEEF_COPY} TYPE LIB)

  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/ridgeline.pc.in ridgeline.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ridgeline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

set(package_files ${CMAKE_INSTALL_LIBDIR}/cmake/ridgeline)
install(EXPORT ridgeline NAMESPACE ridgeline:: FILE ridgeline-targets.cmake
  DESTINATION ${package_files})
write_basic_package_version_file(ridgeline-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/ridgeline-config.cmake cmake/ridgeline-export.cmake
  ${PROJECT_BINARY_DIR}/ridgeline-config-version.cmake DESTINATION ${package_files})
