#include "driver.h"

#include "cpu/blocks.h"
#include "system.h"

Driver driver;

namespace {

template <typename Function>
bool resolve(PyObject* package, const char* name, Function& function) {
  Owned address(PyObject_CallMethod(package, "entry_point", "s", name));
  if (address) function = (Function)PyLong_AsVoidPtr(address.get());
  return !PyErr_Occurred();
}

}  // namespace

PyObject* use_gpu(PyObject*, PyObject* default_stream) {
  // A forked child cannot use CUDA: its launches must reach Python, which says so.
  [[maybe_unused]] static bool once = after_fork_in_child([] { driver = {}; });
  Owned package(PyImport_ImportModule("cuda_driver"));
  Driver gpu{};
#define RESOLVE(name) resolve(package.get(), #name, gpu.name)
  if (!(package && RESOLVE(cuLaunchKernel) && RESOLVE(cuLaunchCooperativeKernel) && RESOLVE(cuCtxGetCurrent) &&
        RESOLVE(cuEventCreate) && RESOLVE(cuEventRecord) && RESOLVE(cuEventElapsedTime) &&
        RESOLVE(cuLaunchKernelEx) && RESOLVE(cuEventQuery) && RESOLVE(cuStreamWaitEvent) &&
        RESOLVE(cuMemcpyAsync) && RESOLVE(cuMemcpyHtoD) && RESOLVE(cuStreamSynchronize) &&
        RESOLVE(cuMemHostAlloc) && RESOLVE(cuPointerGetAttributes) && RESOLVE(cuEventSynchronize) &&
        RESOLVE(cuEventDestroy) && RESOLVE(cuStreamIsCapturing) && RESOLVE(cuThreadExchangeStreamCaptureMode)))
    return nullptr;
  gpu.default_stream = PyLong_AsVoidPtr(default_stream);
  if (PyErr_Occurred()) return nullptr;
  driver = gpu;
  Py_RETURN_NONE;
}

PyObject* use_cpu(PyObject*, PyObject*) {
  driver = {launch_on_cpu};
  Py_RETURN_NONE;
}

void raise_driver_error(int code, const char* call) {
  if (PyErr_Occurred()) return;  // a signal handler has ended a kernel on the CPU device
  Owned package(PyImport_ImportModule("cuda_driver"));
  if (package) Owned(PyObject_CallMethod(package.get(), "check", "is", code, call));
  if (!PyErr_Occurred()) PyErr_Format(PyExc_RuntimeError, "%s failed with error %d", call, code);
}
