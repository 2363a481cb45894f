ridgeline_library(ridgeline_core core
  affinity.cpp
  arena.cpp
  default_generator.cpp
  factories.cpp
  fail.cpp
  gpu/blocks.cpp
  gpu/context.cpp
  gpu/driver.cpp
  interrupts.cpp
  large_blocks.cpp
  layout.cpp
  machine.cpp
  names.cpp
  plain.cpp
  print.cpp
  random.cpp
  small_blocks.cpp
  tensor.cpp
  tensor_impl.cpp
  tensor_views.cpp
  thread_pool.cpp
  transfer.cpp
  views.cpp
)
target_link_libraries(ridgeline_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The pool's threads never stop, so their code must stay loaded.
target_link_options(ridgeline_core PRIVATE LINKER:-z,nodelete)
