// Small helpers over CPython's public API.
#pragma once
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "compiler.h"

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

inline Owned share(PyObject* object) { return Owned(Py_NewRef(object)); }

// Keeps its first N items on the stack, so that an ordinary launch allocates nothing.
template <typename T, size_t N>
class SmallVector {
 public:
  SmallVector() {}
  SmallVector(const SmallVector&) = delete;
  T* grow(size_t count) {
    size_t before = size_;
    if (before + count > capacity_) reserve(2 * (before + count));
    size_ = before + count;
    return data_ + before;
  }
  void push(const T& item) { *grow(1) = item; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  size_t size() const { return size_; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }

 private:
  SELDOM_CALLED void reserve(size_t capacity) {
    std::unique_ptr<T[]> larger(new T[capacity]);
    std::memcpy(larger.get(), data_, size_ * sizeof(T));
    heap_ = std::move(larger);
    data_ = heap_.get();
    capacity_ = capacity;
  }
  T local_[N];
  std::unique_ptr<T[]> heap_;
  T* data_ = local_;
  size_t size_ = 0, capacity_ = N;
};

// A Python object whose body is the C++ value `State`.
template <typename State>
struct Object {
  PyObject_HEAD State state;

  static State& of(PyObject* self) { return reinterpret_cast<Object*>(self)->state; }

  static PyObject* create(PyTypeObject* type, PyObject*, PyObject*) {
    PyObject* self = type->tp_alloc(type, 0);
    if (self) new (&of(self)) State();
    return self;
  }

  static void destroy(PyObject* self) {
    PyTypeObject* type = Py_TYPE(self);
    if (PyType_IS_GC(type)) PyObject_GC_UnTrack(self);
    of(self).~State();
    type->tp_free(self);
    Py_DECREF(type);
  }
};

inline PyObject* to_tuple(const int64_t* items, size_t count) {
  Owned tuple(PyTuple_New(count));
  for (size_t i = 0; tuple && i < count; i++) {
    PyObject* item = PyLong_FromLongLong(items[i]);
    if (!item) return nullptr;
    PyTuple_SET_ITEM(tuple.get(), i, item);
  }
  return tuple.release();
}

inline bool from_sequence(PyObject* sequence, std::vector<int64_t>& out) {
  Owned items(PySequence_Tuple(sequence));
  if (!items) return false;
  out.clear(), out.reserve(PyTuple_GET_SIZE(items.get()));
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); i++) {
    out.push_back(PyLong_AsLongLong(PyTuple_GET_ITEM(items.get(), i)));
    if (PyErr_Occurred()) return false;
  }
  return true;
}

// Returns the type, which the module keeps alive.
inline PyTypeObject* add_type(PyObject* module, PyType_Spec& spec) {
  Owned type(PyType_FromSpec(&spec));
  auto* added = reinterpret_cast<PyTypeObject*>(type.get());
  return added && PyModule_AddType(module, added) == 0 ? added : nullptr;
}
