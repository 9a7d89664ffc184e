#include "arrays/writes.h"

#include <algorithm>

namespace {

struct Watch {
  uint64_t first, end;
  PyObject* watcher;

  bool covers(uint64_t low, uint64_t high) const { return low < high && first < high && low < end; }
};

// Never destroyed: at exit there may be no Python to let go with.
std::vector<Watch>& watches = *new std::vector<Watch>;
PyObject* version_raiser = nullptr;

// An iterator that is valid for one call. A tuple and its iterator would take two objects of the collector's.
struct Remaining {
  PyObject* const* next;
  PyObject* const* end;
};

PyObject* next_tensor(PyObject* self) {
  Remaining& remaining = Object<Remaining>::of(self);
  return remaining.next == remaining.end ? nullptr : Py_NewRef(*remaining.next++);
}

PyType_Slot slots[] = {
    {Py_tp_iter, (void*)PyObject_SelfIter},
    {Py_tp_iternext, (void*)next_tensor},
    {Py_tp_dealloc, (void*)Object<Remaining>::destroy},
    {},
};

PyType_Spec spec = {"cuda_dispatch._native.WrittenTensors", sizeof(Object<Remaining>), 0,
                    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
PyTypeObject* remaining_type = nullptr;

}  // namespace

size_t Writes::watch_count = 0;

bool is_watched(const Array& array) {
  auto covers = [&](const Watch& watch) { return watch.covers(array.first_byte, array.end_byte); };
  return std::any_of(watches.begin(), watches.end(), covers);
}

bool Writes::tell_watchers(uint64_t first, uint64_t end, void* stream) {
  std::vector<Owned> concerned;  // a watcher may add and remove watches
  for (const Watch& watch : watches)
    if (watch.covers(first, end)) concerned.push_back(share(watch.watcher));
  for (const Owned& watcher : concerned) {
    using Word = unsigned long long;
    if (!Owned(PyObject_CallFunction(watcher.get(), "KKK", Word(first), Word(end), Word(stream)))) return false;
  }
  return true;
}

bool Writes::raise_versions() {
  if (!version_raiser) return true;
  Owned tensors(Object<Remaining>::create(remaining_type, nullptr, nullptr));
  if (!tensors) return false;
  Remaining& remaining = Object<Remaining>::of(tensors.get()) = {tensors_.data(), tensors_.data() + tensors_.size()};
  Owned result(PyObject_CallOneArg(version_raiser, tensors.get()));
  remaining = {};
  return bool(result);
}

PyObject* watch_writes(PyObject*, PyObject* args) {
  unsigned long long first, end;
  PyObject* watcher;
  if (!PyArg_ParseTuple(args, "KKO", &first, &end, &watcher)) return nullptr;
  watches.push_back({first, end, Py_NewRef(watcher)});
  Writes::watch_count = watches.size();
  Py_RETURN_NONE;
}

PyObject* unwatch_writes(PyObject*, PyObject* watcher) {
  auto found = std::find_if(watches.rbegin(), watches.rend(), [&](const Watch& each) { return each.watcher == watcher; });
  if (found == watches.rend()) Py_RETURN_NONE;
  Owned dropped(found->watcher);
  *found = watches.back();
  watches.pop_back();
  Writes::watch_count = watches.size();
  Py_RETURN_NONE;
}

PyObject* announce_write(PyObject*, PyObject* args) {
  PyObject* array;
  unsigned long long stream;
  if (!PyArg_ParseTuple(args, "OK", &array, &stream)) return nullptr;
  if (array == Py_None) return Writes::tell_watchers(0, UINT64_MAX, (void*)stream) ? Py_NewRef(Py_None) : nullptr;
  if (!PyObject_TypeCheck(array, array_type)) return PyErr_Format(PyExc_TypeError, "%R is not an Array", array);
  Writes writes((void*)stream);
  return writes.add(Object<Array>::of(array), true) && writes.finish() ? Py_NewRef(Py_None) : nullptr;
}

PyObject* raise_versions_with(PyObject*, PyObject* function) {
  if (!remaining_type && !(remaining_type = (PyTypeObject*)PyType_FromSpec(&spec))) return nullptr;
  Py_XSETREF(version_raiser, Py_NewRef(function));
  Py_RETURN_NONE;
}
