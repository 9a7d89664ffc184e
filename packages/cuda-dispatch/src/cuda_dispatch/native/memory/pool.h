// Device memory that arrays have dropped, sorted by which work may still touch it.
#pragma once
#include "arrays/array.h"

// These two may wait for an upload, and let other threads run meanwhile.
void note_use(const Array& array, void* stream);  // a launch on `stream` takes the array
void note_escape(const Array& array);             // code that we cannot see has the array's address

PyObject* current_pool(PyObject*, PyObject* const* args, Py_ssize_t count);
bool add_pool_type(PyObject* module);
