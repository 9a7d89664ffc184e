// The base of every device array: all that a launch needs, worked out once.
#pragma once
#include "arrays/dtype.h"

constexpr size_t MAX_RANK = 64;
constexpr int OUT_OF_REACH = -1, EVERY_DEVICE = -2;  // in place of a device's id

enum class Origin : uint8_t {
  Own,
  Borrowed,  // from an owner that must outlive the launch; `stream` is its producer's, or null
  Library,   // from a library with a current stream, `stream`, which a launch that names none joins
};

// Which queued work may touch a block of the pool.
enum class Use : uint8_t { Nowhere, Legacy, Anywhere };

// A block of the pool, which goes back to it with the array.
struct Lease {
  std::shared_ptr<struct Shelves> shelves;
  uint64_t pointer, size;
  Use use = Use::Nowhere;
  ~Lease();
};

struct Array {
  uint64_t pointer = 0;
  uint64_t first_byte = 0, end_byte = 0;  // equal when the array is empty
  uint64_t type_key = 0;                  // zero until __init__ has run
  int64_t size = 0;
  int device = 0;
  bool c_contiguous = false, f_contiguous = false, aligned = false, readonly = false;
  std::vector<int64_t> shape, strides;
  Owned dtype;
  std::shared_ptr<const FieldNames> field_names;  // those that `type_key` stands for; null without fields
  Origin origin = Origin::Own;
  void* stream = nullptr;
  std::unique_ptr<Lease> lease;
  PyObject* tensor = nullptr;  // PyTorch's, whose version a write raises. Whoever holds the array keeps it alive.
};

extern PyTypeObject* array_type;

// These raise on failure.
bool follow_renaming(Array& array);               // after the dtype's fields got new names
bool measure(Array& array, const Dtype& dtype);  // works out the rest from pointer, shape and strides
PyObject* wrap_array(Array&& array, PyTypeObject* type = array_type);

Array copy_layout(const Array& array);  // the same items, with no owner and no stream

bool add_array_type(PyObject* module);
