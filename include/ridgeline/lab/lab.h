// The whole lab, with the tensors that it needs. None of it needs the engine.
#pragma once

#include "ridgeline/factories.h"
#include "ridgeline/lab/benchmark.h"
#include "ridgeline/lab/fuzzer.h"
#include "ridgeline/lab/results.h"
#include "ridgeline/lab/roofline.h"
#include "ridgeline/lab/timer.h"
#include "ridgeline/threads.h"
