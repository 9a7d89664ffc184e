#pragma once
#include "python.h"

// run_checked(launch, written, serial): calls `launch`, whose kernel is checked code, and gives its fault or None.
PyObject* run_checked(PyObject*, PyObject* call);
