ridgeline_layer(core WITH gpu)
ridgeline_library(ridgeline_core core layer_core)
target_link_libraries(ridgeline_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The pool's threads never stop, so their code must stay loaded.
target_link_options(ridgeline_core PRIVATE LINKER:-z,nodelete)
