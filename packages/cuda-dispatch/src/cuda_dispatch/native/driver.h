// The few driver functions that a launch calls, by address: the GPU driver's, or the CPU device's.
#pragma once
#include "python.h"

// cuLaunchKernelEx's description of a launch, with one attribute: the cluster's shape.
struct ClusterLaunch {
  struct Attribute {
    int id, padding;
    unsigned shape[16];
  };
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
  Attribute* attributes;
  unsigned attribute_count;
};

struct Driver {
  int (*cuLaunchKernel)(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned shared_bytes, void* stream, void** parameters, void** extra);
  int (*cuLaunchCooperativeKernel)(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                   unsigned shared_bytes, void* stream, void** parameters);
  int (*cuLaunchKernelEx)(const ClusterLaunch*, void* function, void** parameters, void** extra);
  int (*cuCtxGetCurrent)(void** context);
  int (*cuEventCreate)(void** event, unsigned flags);
  int (*cuEventRecord)(void* event, void* stream);
  int (*cuEventElapsedTime)(float* milliseconds, void* start, void* end);
  int (*cuMemHostAlloc)(void** address, size_t bytes, unsigned flags);
  int (*cuPointerGetAttributes)(unsigned count, int* keys, void** answers, const void* address);
  int (*cuEventSynchronize)(void* event);
  int (*cuEventQuery)(void* event);
  int (*cuStreamWaitEvent)(void* stream, void* event, unsigned flags);
  int (*cuEventDestroy)(void* event);
  int (*cuStreamIsCapturing)(void* stream, int* status);
  int (*cuThreadExchangeStreamCaptureMode)(int* mode);
  int (*cuMemcpyAsync)(void* target, const void* source, size_t bytes, void* stream);
  int (*cuMemcpyHtoD)(void* target, const void* source, size_t bytes);
  int (*cuStreamSynchronize)(void* stream);
  void* default_stream;

  // The CPU device has only the first function, and its launches return when the kernel has ended.
  bool is_gpu() const { return cuCtxGetCurrent; }

  // Null before a driver is chosen, in a forked child, and on a thread with no context.
  void* current_context() const {
    void* context = is_gpu() ? nullptr : (void*)cuLaunchKernel;
    return is_gpu() && cuCtxGetCurrent(&context) ? nullptr : context;
  }
};

extern Driver driver;

constexpr int NOT_READY = 600;
constexpr unsigned NO_TIMING = 2;
inline void* const LEGACY_STREAM = (void*)1;

// The driver has two handles for it: this, and null.
inline bool is_legacy(void* stream) { return uintptr_t(stream) <= uintptr_t(LEGACY_STREAM); }
inline bool is_same_stream(void* one, void* other) { return one == other || (is_legacy(one) && is_legacy(other)); }

// Without this, touching an event invalidates a graph capture on any other thread.
struct RelaxedCapture {
  int mode = 2;
  RelaxedCapture() { driver.cuThreadExchangeStreamCaptureMode(&mode); }
  ~RelaxedCapture() { driver.cuThreadExchangeStreamCaptureMode(&mode); }
};

// The markers of cuLaunchKernel's `extra` list.
inline void* const PARAMETER_BUFFER = (void*)1;
inline void* const PARAMETER_BUFFER_SIZE = (void*)2;

PyObject* use_gpu(PyObject*, PyObject* default_stream);
PyObject* use_cpu(PyObject*, PyObject*);
void raise_driver_error(int code, const char* call);
