// No static object of this library, LLVM's included, is destroyed at exit. Other threads, and the
// program's own destructors, may still compile then. The linker sends each registration here.

extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                                   void* /*library*/) {
  return 0;
}
