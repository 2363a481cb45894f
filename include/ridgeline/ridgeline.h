// The whole engine.
#pragma once

#include "ridgeline/cuda.h"
#include "ridgeline/factories.h"
#include "ridgeline/graph_file.h"
#include "ridgeline/kernel.h"
#include "ridgeline/memory.h"
#include "ridgeline/ops.h"
#include "ridgeline/prepared.h"
#include "ridgeline/tensor.h"
#include "ridgeline/threads.h"
