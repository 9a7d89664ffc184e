// `kernel[grid, block, stream, shared_bytes, cluster]`: a dispatcher with a launch configuration.
#pragma once
#include "python.h"

struct Configuration {
  int64_t grid[3], block[3], shared_bytes, cluster[3];
  void* stream;             // null if the launch names none
  PyObject* stream_object;  // what named it, which the Launcher keeps alive
};

struct Launcher {
  vectorcallfunc call;
  Configuration configuration;
  PyObject* dispatcher = nullptr;
  PyObject* stream = nullptr;
  ~Launcher() { Py_CLEAR(dispatcher); Py_CLEAR(stream); }
};

extern PyTypeObject* launcher_type;
PyObject* configure(PyObject* dispatcher, PyObject* subscript);
bool add_launcher_type(PyObject* module);
