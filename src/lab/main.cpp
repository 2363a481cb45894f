// The `main` that ridgeline::lab_main supplies.

#include "ridgeline/lab/benchmark.h"

int main(int argc, char** argv) { return ridgeline::lab::run_program(argc, argv); }
