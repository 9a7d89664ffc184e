// Who is told before an array is written: tapes that still need its values, and PyTorch's version counters.
#pragma once
#include "arrays/array.h"

bool is_watched(const Array& array);

// The arrays that one launch or copy is about to write on `stream`.
class Writes {
 public:
  explicit Writes(void* stream) : stream_(stream) {}

  // Both raise on failure. `is_certain` is false where only foreign code has the address.
  bool add(const Array& array, bool is_certain) {
    if (array.tensor && is_certain) tensors_.push(array.tensor);
    return !watch_count || tell_watchers(array.first_byte, array.end_byte, stream_);
  }
  bool finish() { return !tensors_.size() || raise_versions(); }

  static size_t watch_count;
  static bool tell_watchers(uint64_t first, uint64_t end, void* stream);

 private:
  bool raise_versions();
  void* stream_;
  SmallVector<PyObject*, 8> tensors_;
};

PyObject* watch_writes(PyObject*, PyObject* args);
PyObject* unwatch_writes(PyObject*, PyObject* watcher);
PyObject* announce_write(PyObject*, PyObject* args);
PyObject* raise_versions_with(PyObject*, PyObject* function);
