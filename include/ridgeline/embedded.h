/* What a prepared or exported call takes and returns. This is plain C, and each exported header
   has a copy. */
#ifndef RIDGELINE_EMBEDDED_1
#define RIDGELINE_EMBEDDED_1

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(modernize-use-using) */

/* After one of the last two, the call may have written part of its results. After any other error
   it has written none. */
typedef enum ridgeline_status {
  RIDGELINE_OK = 0,
  RIDGELINE_BAD_SIZE = 1,
  RIDGELINE_BAD_NUMBER = 2,
  RIDGELINE_BAD_POINTER = 3,
  RIDGELINE_OVERLAP = 4,
  RIDGELINE_SMALL_WORKSPACE = 5,
  RIDGELINE_OLD_PROCESSOR = 6,
  RIDGELINE_BAD_INDEX = 7,
  RIDGELINE_ZERO_DIVISOR = 8
} ridgeline_status;

static inline const char* ridgeline_status_text(ridgeline_status status) {
  switch (status) {
    case RIDGELINE_OK:
      return "no error";
    case RIDGELINE_BAD_SIZE:
      return "a size is out of its range, or is one that the kernel cannot take";
    case RIDGELINE_BAD_NUMBER:
      return "a number is one that the kernel cannot take";
    case RIDGELINE_BAD_POINTER:
      return "a pointer is missing, null, or not aligned to its elements";
    case RIDGELINE_OVERLAP:
      return "memory that the call writes overlaps another tensor or the workspace";
    case RIDGELINE_SMALL_WORKSPACE:
      return "the workspace is too small for this many threads";
    case RIDGELINE_OLD_PROCESSOR:
      return "this processor is below every level that was exported";
    case RIDGELINE_BAD_INDEX:
      return "an index is out of range";
    case RIDGELINE_ZERO_DIVISOR:
      return "integer division by zero";
  }
  return "not a status of Ridgeline's";
}

/* Does tasks [begin, end) of a call. */
typedef void (*ridgeline_tasks)(void* work, int64_t begin, int64_t end);

/* Threads that a call may use. */
typedef struct ridgeline_threads {
  /* The most that run tasks at one time. Any more wait their turn. */
  int count;
  /* Must call `run(work, begin, end)` for disjoint ranges that cover [0, tasks), on any threads and
     in any order, and return when all are done. */
  void (*parallel_for)(void* context, int64_t tasks, ridgeline_tasks run, void* work);
  void* context;
} ridgeline_threads;

/* NOLINTEND(modernize-use-using) */

#endif
