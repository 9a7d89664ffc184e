#include "launch/ordering.h"

#include <algorithm>
#include <deque>

#include "driver.h"

namespace {

struct Retained {
  void* event;
  PyObject* owners;
};

// Never destroyed: at exit there may be neither a driver nor a Python to let go with.
std::deque<Retained>& retained = *new std::deque<Retained>;

bool is_capturing(void* stream) {
  int status = 0;
  return !is_legacy(stream) && !driver.cuStreamIsCapturing(stream, &status) && status;
}

// Whether the stream is one of ours that the driver itself orders with the legacy stream.
bool is_blocking(PyObject* stream) {
  static PyObject* name = PyUnicode_InternFromString("_is_blocking");
  Owned answer(stream ? PyObject_GetAttr(stream, name) : nullptr);
  PyErr_Clear();
  return answer.get() == Py_True;
}

void sweep(bool thorough) {
  if (retained.empty() || !driver.is_gpu()) return;
  std::vector<Owned> finished;  // dropped last, since that can run any Python code
  RelaxedCapture relaxed;
  for (auto entry = retained.begin(); entry != retained.end();) {
    if (driver.cuEventQuery(entry->event) != NOT_READY) {
      driver.cuEventDestroy(entry->event);
      finished.emplace_back(entry->owners);
      entry = retained.erase(entry);
    } else if (thorough) {
      ++entry;
    } else {
      break;
    }
  }
}

}  // namespace

Ordering::Ordering(const Configuration& launch, const Arguments& arguments) : stream(launch.stream) {
  if (arguments.foreign.size()) {
    consider_foreign_arrays(launch, arguments);
    return;
  }
  if (!stream) stream = driver.default_stream;
  capturing = driver.is_gpu() && is_capturing(stream);
}

void Ordering::consider_foreign_arrays(const Configuration& launch, const Arguments& arguments) {
  const auto& foreign = arguments.foreign;
  for (size_t i = 0; !stream && i < foreign.size(); i++)
    if (foreign[i].array->origin == Origin::Library) stream = foreign[i].array->stream;
  if (!stream) stream = driver.default_stream;
  if (!driver.is_gpu()) return;
  capturing = is_capturing(stream);
  bool has_array_without_stream = arguments.has_own_arrays;
  for (size_t i = 0; i < foreign.size(); i++) {
    const Array& array = *foreign[i].array;
    if (!array.stream) has_array_without_stream = true;
    else if (array.stream != stream) order_with(array.stream, launch);
    retains_ |= array.origin == Origin::Borrowed || !is_legacy(stream);
  }
  // Other work on such an array is on the default stream, and the program has not asked for another.
  if (has_array_without_stream && !launch.stream) order_with(driver.default_stream, launch);
}

void Ordering::order_with(void* other, const Configuration& launch) {
  if (is_same_stream(other, stream)) return;
  for (size_t i = 0; i < others_.size(); i++)
    if (is_same_stream(others_[i], other)) return;
  // An event on the legacy stream would also hold up every other blocking stream.
  if (is_legacy(other) && is_blocking(launch.stream_object)) return;
  // Work outside a capture cannot be waited for inside it.
  if (is_capturing(other) == capturing) others_.push(other);
}

int Ordering::join(bool before) const {
  void* event;
  int code = driver.cuEventCreate(&event, NO_TIMING);
  if (code) return code;
  for (size_t i = 0; !code && i < others_.size(); i++)
    if (!(code = driver.cuEventRecord(event, before ? others_[i] : stream)))
      code = driver.cuStreamWaitEvent(before ? stream : others_[i], event, 0);
  driver.cuEventDestroy(event);
  return code;
}

bool Ordering::retain_owners(const Arguments& arguments) const {
  if (!retained.empty() && !capturing) sweep(false);
  if (!retains_ || capturing) return true;
  Owned owners(PyTuple_New(arguments.foreign.size()));
  if (!owners) return false;
  for (size_t i = 0; i < arguments.foreign.size(); i++)
    PyTuple_SET_ITEM(owners.get(), i, Py_NewRef(arguments.foreign[i].object));
  void* event;
  int code = driver.cuEventCreate(&event, NO_TIMING);
  if (!code && (code = driver.cuEventRecord(event, stream))) driver.cuEventDestroy(event);
  if (code) return raise_driver_error(code, "cuEventRecord"), false;
  retained.push_back({event, owners.release()});
  return true;
}

PyObject* release_finished(PyObject*, PyObject*) {
  sweep(true);
  Py_RETURN_NONE;
}
