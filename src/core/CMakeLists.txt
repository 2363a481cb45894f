ridgeline_library(ridgeline_core core
  factories.cpp
  fail.cpp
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
  views.cpp
)
target_link_libraries(ridgeline_core PRIVATE Threads::Threads)
# The pool's threads never stop, so their code must stay loaded.
target_link_options(ridgeline_core PRIVATE LINKER:-z,nodelete)
