/* Runs the kernels of examples/embed for 1 to 600 rows, on several threads at once, with executable
   memory forbidden. Its one argument is a file with their inputs, and with the just-in-time
   compiler's results for 600 rows. tests/python/test_export.py builds it. */

#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "confinement.h"
#include "counting.h"
#include "dequantise.h"
#include "residual_rms_norm.h"
#include "seeded_dropout.h"

enum { ROWS = 600, WIDTH = 4096, CALLERS = 3, TEAM = 2 };
typedef float Rows[ROWS][WIDTH];

static struct {
  Rows x, residual;
  float weight[WIDTH], scale[ROWS];
  int8_t q[ROWS][WIDTH];
  Rows normed, total, dequantised, dropped;
} given;

/* A thread that calls kernels, and one that helps it through `parallel_for`. */
typedef struct {
  int first_rows;
  pthread_t thread, helper;
  pthread_barrier_t turn;
  ridgeline_tasks run; /* NULL tells the helper to stop */
  void* work;
  int64_t tasks;
  Rows first, second;
  char workspace[RESIDUAL_RMS_NORM_WORKSPACE_BYTES(TEAM) + DEQUANTISE_WORKSPACE_BYTES(TEAM) +
                 SEEDED_DROPOUT_WORKSPACE_BYTES(TEAM)];
} Caller;

static Caller callers[CALLERS];
static pthread_barrier_t all;
static atomic_int failures, helped;

static void* help(void* context) {
  Caller* caller = context;
  while (pthread_barrier_wait(&caller->turn), caller->run != NULL) {
    caller->run(caller->work, caller->tasks / 2, caller->tasks);
    ++helped;
    pthread_barrier_wait(&caller->turn);
  }
  return NULL;
}

static void parallel_for(void* context, int64_t tasks, ridgeline_tasks run, void* work) {
  Caller* caller = context;
  caller->run = run, caller->work = work, caller->tasks = tasks;
  pthread_barrier_wait(&caller->turn);
  run(work, 0, tasks / 2);
  pthread_barrier_wait(&caller->turn);
}

/* Poisons the result for the next call. The row after it must still be poisoned. */
static void check(const char* name, ridgeline_status status, Rows result, Rows expected, int rows) {
  const size_t bytes = rows * sizeof result[0];
  const int overran = rows < ROWS && memcmp((char*)result[rows], "\xff\xff\xff\xff", 4) != 0;
  if (status != RIDGELINE_OK || overran || memcmp((char*)result, (char*)expected, bytes) != 0) {
    fprintf(stderr, "%s differs at %d rows: %s\n", name, rows, ridgeline_status_text(status));
    ++failures;
  }
  memset(result, 0xff, bytes);
}

static void* call(void* context) {
  Caller* it = context;
  const ridgeline_threads team = {TEAM, parallel_for, it};
  const size_t bytes = sizeof it->workspace;
  pthread_barrier_wait(&all);
  for (int rows = it->first_rows; rows <= ROWS; rows += CALLERS) {
    const ridgeline_threads* threads = rows % 2 == 0 ? &team : NULL;
    ridgeline_status status = residual_rms_norm(*given.x, *given.residual, given.weight, *it->first,
                                                *it->second, rows, it->workspace, bytes, threads);
    check("normed", status, it->first, given.normed, rows);
    check("total", status, it->second, given.total, rows);
    status = dequantise(*given.q, given.scale, 3, *it->first, rows, it->workspace, bytes, threads);
    check("dequantise", status, it->first, given.dequantised, rows);
    status = seeded_dropout(*given.x, 0.1, 42, *it->first, rows, it->workspace, bytes, threads);
    check("dropout", status, it->first, given.dropped, rows);
  }
  pthread_barrier_wait(&all);
  it->run = NULL;
  pthread_barrier_wait(&it->turn);
  return NULL;
}

int main(int count, char** arguments) {
  forbid_executable_memory();
  FILE* file = count == 2 ? fopen(arguments[1], "rb") : NULL;
  if (file == NULL || fread(&given, sizeof given, 1, file) != 1) return perror("the inputs"), 2;
  pthread_barrier_init(&all, NULL, CALLERS + 1);
  for (int i = 0; i < CALLERS; ++i) {
    Caller* it = &callers[i];
    it->first_rows = i + 1;
    memset(it->first, 0xff, sizeof it->first);
    memset(it->second, 0xff, sizeof it->second);
    pthread_barrier_init(&it->turn, NULL, TEAM);
    pthread_create(&it->helper, NULL, help, it);
    pthread_create(&it->thread, NULL, call, it);
  }
  /* No kernel is called before this, so the count covers the first calls too. */
  const long before = allocation_count();
  const long locks_before = lock_count();
  pthread_barrier_wait(&all);
  pthread_barrier_wait(&all);
  const long allocations = allocation_count() - before;
  const long locks = lock_count() - locks_before;
  for (int i = 0; i < CALLERS; ++i) pthread_join(callers[i].thread, NULL);
  printf(
      "{\"failures\": %d, \"allocations\": %ld, \"locks\": %ld, \"allocations_before\": %ld, "
      "\"helped\": %d}\n",
      failures, allocations, locks, before, helped);
  return 0;
}
