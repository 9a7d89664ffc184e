// Binds a launch's arguments, and finds the overload that their types used before.
#pragma once
#include "python.h"

PyObject* dispatch(PyObject* launcher, PyObject* const* args, size_t nargsf, PyObject* keywords);
PyObject* detour(PyObject*, PyObject* begin);
bool add_dispatcher_type(PyObject* module);
bool is_detoured();
