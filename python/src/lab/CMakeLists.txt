ridgeline_extension(_lab
  SOURCES
    arrays.cpp
    calls.cpp
    declared.cpp
    fuzzer.cpp
    items.cpp
    module.cpp
    program.cpp
    results.cpp
    timing.cpp
    traffic.cpp
  LIBRARIES ridgeline::lab)

nanobind_add_stub(_lab_stub MODULE ridgeline._lab
  OUTPUT ${package}/_lab.pyi PYTHON_PATH ${package}/.. DEPENDS _lab _C)
add_dependencies(python_package _lab_stub)
install(FILES ${package}/_lab.pyi DESTINATION ridgeline COMPONENT python EXCLUDE_FROM_ALL)
