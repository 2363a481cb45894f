// NumPy's C interface, which works once `numpy::load` has run.
#pragma once

#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_API_VERSION
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL ridgeline_numpy_api
// One file holds the interface's table of functions, and the others refer to it.
#ifndef RIDGELINE_HOLDS_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>
