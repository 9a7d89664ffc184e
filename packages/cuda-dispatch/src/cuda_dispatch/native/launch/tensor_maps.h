// The tensor maps by which a kernel for Hopper copies tiles. Each launch encodes them for its own arrays.
#pragma once
#include "python.h"

class TensorMaps {
 public:
  static constexpr size_t MOST = 16;
  // The kernel's last parameter.
  struct alignas(64) Encoded {
    char maps[MOST][128];
  };

  // From a tuple of rows: the offset of the array's address, the box's width and rows, the extents, the strides.
  bool read(PyObject* rows, size_t parameter_bytes);
  // Gives the driver's code. Needs no GIL.
  int encode(const char* parameters, Encoded& encoded) const;

 private:
  static constexpr size_t MOST_AXES = 5;
  struct Map {
    size_t offset;
    unsigned axes, type, swizzle, box[MOST_AXES];
    uint64_t extents[MOST_AXES], strides[MOST_AXES];
  };
  std::vector<Map> maps_;
  int (*cuTensorMapEncodeTiled)(void* map, unsigned type, unsigned axes, void* address, const uint64_t* extents,
                                const uint64_t* strides, const unsigned* box, const unsigned* steps, int interleave,
                                unsigned swizzle, int promotion, int fill) = nullptr;
};
