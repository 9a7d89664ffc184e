// The parts of DLPack 1.x that we use, and its capsules in both directions.
#pragma once
#include "arrays/array.h"

struct DLTensor {
  void* data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;  // strides count elements; null means C order
  uint64_t byte_offset;
};

// `type.__dlpack_c_exchange_api__`
struct DLPackExchange {
  uint32_t major, minor;
  DLPackExchange* older;
  void *allocate, *owning_tensor, *to_object;
  int (*borrow_tensor)(void* object, DLTensor* out);
  int (*current_stream)(int32_t device_type, int32_t device_id, void** out);
};

// Fills and measures an array. Raises for a tensor that no kernel can take.
bool read_tensor(const DLTensor& tensor, Array& array);

PyObject* import_dlpack(PyObject*, PyObject* capsule);
PyObject* export_dlpack(PyObject*, PyObject* args);
