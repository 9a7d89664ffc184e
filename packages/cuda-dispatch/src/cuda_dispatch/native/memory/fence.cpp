#include "memory/fence.h"

#include "driver.h"

int Fence::advance(uint64_t serial, bool must_wait) {
  if (!driver.is_gpu()) {
    places_ = {serial, serial};
    return 0;
  }
  if (is_moving_) return 0;
  is_moving_ = true;
  Places places = places_;
  int code;
  // Recording blocks while the driver's queue is full, and a stream callback may need the GIL to drain it.
  Py_BEGIN_ALLOW_THREADS
  code = move(places, serial, must_wait);
  Py_END_ALLOW_THREADS
  places_ = places;
  is_moving_ = false;
  return code == NOT_READY ? 0 : code;
}

int Fence::move(Places& places, uint64_t serial, bool must_wait) {
  RelaxedCapture relaxed;
  // An event on the legacy stream would end the capture of a stream that it waits for.
  int capturing;
  if (driver.cuStreamIsCapturing(LEGACY_STREAM, &capturing) || capturing) return 0;
  auto ask = must_wait ? driver.cuEventSynchronize : driver.cuEventQuery;
  if (int code = event_ ? ask(event_) : driver.cuEventCreate(&event_, NO_TIMING)) return code;
  places.passed = places.fenced;
  if (int code = driver.cuEventRecord(event_, LEGACY_STREAM)) return code;
  places.fenced = serial;
  return 0;
}
