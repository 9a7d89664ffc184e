#include "checker/checking.h"
#include "launch/dispatcher.h"
#include "arrays/dlpack.h"
#include "driver.h"
#include "arrays/foreign.h"
#include "arrays/writes.h"
#include "launch/ordering.h"
#include "launch/overload.h"
#include "memory/pool.h"
#include "system.h"

static PyMethodDef functions[] = {
    {"use_gpu", use_gpu, METH_O, "Launch through the CUDA driver; stream 0 means the given stream."},
    {"use_cpu", use_cpu, METH_NOARGS, "Launch on the CPU device."},
    {"detour", detour, METH_O, "From a call with True to one with False, send every launch through Python."},
    {"import_dlpack", import_dlpack, METH_O, "Consume a DLPack capsule: gives an Array, and the owner of its memory."},
    {"export_dlpack", export_dlpack, METH_VARARGS, "A DLPack capsule that keeps an Array alive."},
    {"read_by_exchange", read_by_exchange, METH_VARARGS,
     "Read arrays of a type through DLPack's C exchange table, if it is usable."},
    {"read_by_attributes", read_by_attributes, METH_VARARGS, "Read arrays of a type by attributes like CuPy's."},
    {"view_foreign", view_foreign, METH_O, "An Array over an object that has a reader, or None."},
    {"watch_writes", watch_writes, METH_VARARGS,
     "Call `watcher(first, end, stream)` before each write that overlaps these addresses."},
    {"unwatch_writes", unwatch_writes, METH_O, "End a watcher's watch."},
    {"announce_write", announce_write, METH_VARARGS,
     "Tell the watchers and PyTorch of a write to an array, or with None to any, on a stream."},
    {"raise_versions_with", raise_versions_with, METH_O, "Call this with an iterator over the tensors that a launch writes."},
    {"release_finished", release_finished, METH_NOARGS, "Let go of foreign arrays whose launches are done."},
    {"current_pool", (PyCFunction)(void*)current_pool, METH_FASTCALL,
     "The pool of the current context; None if it has none, or in a detour unless the argument is True."},
    {"run_checked", run_checked, METH_VARARGS,
     "Call a function that launches checked code on the CPU device; gives the fault, or None."},
    {},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "cuda_dispatch._native", nullptr, -1, functions};

PyMODINIT_FUNC PyInit__native() {
  Owned module(PyModule_Create(&definition));
  bool ready = module && learn_main_thread() && load_numpy_scalar_types() && add_array_type(module.get()) &&
               add_launcher_type(module.get()) && add_overload_type(module.get()) &&
               add_dispatcher_type(module.get()) && add_pool_type(module.get());
  return ready ? module.release() : nullptr;
}
