// Reads other libraries' arrays through their public interfaces, with one reader for each Python type.
#pragma once
#include "arrays/array.h"

struct Reader;

// One launch asks each library for its current stream once.
struct StreamMemo {
  const Reader* reader = nullptr;
  int device = 0;
  void* stream = nullptr;
};

const Reader* find_reader(PyTypeObject* type);
bool read_foreign(const Reader& reader, PyObject* object, StreamMemo& memo, Array& array);
// What `read_foreign` found, as an instance of `type`, which keeps the object alive in its attribute `owner`.
PyObject* owning_view(PyObject* object, const Array& array, PyTypeObject* type);

PyObject* read_by_exchange(PyObject*, PyObject* args);
PyObject* read_by_attributes(PyObject*, PyObject* args);
PyObject* view_foreign(PyObject*, PyObject* object);
