/* A C program with an exported kernel, and no other file of Ridgeline's. */

#include <math.h>
#include <stdio.h>

#include "residual_rms_norm.h"

enum { ROWS = 3, WIDTH = 4096 };
static float x[ROWS * WIDTH], residual[ROWS * WIDTH], weight[WIDTH];
static float normed[ROWS * WIDTH], total[ROWS * WIDTH];

int main(void) {
  for (int i = 0; i < ROWS * WIDTH; ++i) x[i] = 1, residual[i] = 2, weight[i % WIDTH] = 5;

  static char workspace[RESIDUAL_RMS_NORM_WORKSPACE_BYTES(1)];
  ridgeline_status status = residual_rms_norm(x, residual, weight, normed, total, ROWS, workspace,
                                              sizeof workspace, NULL);
  if (status != RIDGELINE_OK) puts(ridgeline_status_text(status));

  printf("total %g, normed %g\n", total[0], normed[0]);
  return status == RIDGELINE_OK && total[0] == 3 && fabsf(normed[0] - 5) < 1e-5F ? 0 : 1;
}
