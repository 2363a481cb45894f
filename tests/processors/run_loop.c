// Built for AArch64. Calls the generated loop of one shared library on the memory in one file.
//
// The file starts with 64-bit words: rows, columns, the count of operands, and then the places in
// the file of the strides, the numbers and each operand. A counter has its position, negated, less
// one.

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void Loop(const uintptr_t* addresses, const int64_t* strides, uint64_t* numbers,
                  int64_t rows, int64_t columns);

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: run_loop LIBRARY MEMORY\n", stderr);
    return 2;
  }
  void* const library = dlopen(argv[1], RTLD_NOW);
  Loop* const loop = library != NULL ? (Loop*)dlsym(library, "ridgeline_loop") : NULL;
  if (loop == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  const int file = open(argv[2], O_RDWR);
  char* const memory =
      mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) {
    perror(argv[2]);
    return 1;
  }

  const int64_t* const words = (const int64_t*)memory;
  uintptr_t addresses[words[2] + 1];
  for (int64_t i = 0; i < words[2]; ++i) {
    const int64_t place = words[5 + i];
    addresses[i] = place < 0 ? (uintptr_t)(-place - 1) : (uintptr_t)(memory + place);
  }
  // A pipelined loop finds the cursor of its prefetch queue after its operands.
  const uintptr_t queue[32] = {0};
  const uintptr_t* cursor[] = {queue, queue + 1, NULL};
  addresses[words[2]] = (uintptr_t)cursor;
  loop(addresses, (const int64_t*)(memory + words[3]), (uint64_t*)(memory + words[4]), words[0],
       words[1]);
  return 0;
}
