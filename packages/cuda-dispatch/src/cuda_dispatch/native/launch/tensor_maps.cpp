#include "launch/tensor_maps.h"

#include <cstring>
#include <map>

namespace {

// The driver's numbers, by the bytes of an item and of a swizzled row.
const std::map<int64_t, unsigned> UNSIGNED_TYPES = {{1, 0}, {2, 1}, {4, 2}, {8, 4}};
const std::map<int64_t, unsigned> SWIZZLES = {{32, 1}, {64, 2}, {128, 3}};
constexpr int NOT_INTERLEAVED = 0, FETCH_128_BYTES = 2, FILL_WITH_ZEROS = 0;
constexpr size_t LEADING_FIELDS = 3;

bool malformed() { return PyErr_SetString(PyExc_ValueError, "malformed tensor maps"), false; }

}  // namespace

bool TensorMaps::read(PyObject* rows, size_t parameter_bytes) {
  if (size_t(PyTuple_GET_SIZE(rows)) > MOST) return malformed();
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(rows); i++) {
    std::vector<int64_t> row;
    if (!from_sequence(PyTuple_GET_ITEM(rows, i), row)) return false;
    size_t axes = (row.size() - LEADING_FIELDS) / 2;
    if (axes < 2 || axes > MOST_AXES || row[0] < 0 || size_t(row[0]) + sizeof(void*) > parameter_bytes)
      return malformed();
    const int64_t width = row[1], *extents = &row[LEADING_FIELDS], *strides = extents + axes;
    auto type = UNSIGNED_TYPES.find(strides[0]), swizzle = SWIZZLES.find(width);
    if (type == UNSIGNED_TYPES.end() || swizzle == SWIZZLES.end()) return malformed();
    Map map{size_t(row[0]), unsigned(axes), type->second, swizzle->second,
            {unsigned(width / strides[0]), unsigned(row[2]), 1, 1, 1}, {}, {}};
    for (size_t axis = 0; axis < axes; axis++) map.extents[axis] = extents[axis], map.strides[axis] = strides[axis];
    maps_.push_back(map);
  }
  Owned package(PyImport_ImportModule("cuda_driver"));
  Owned address(package ? PyObject_CallMethod(package.get(), "entry_point", "s", "cuTensorMapEncodeTiled") : nullptr);
  if (address) cuTensorMapEncodeTiled = (decltype(cuTensorMapEncodeTiled))PyLong_AsVoidPtr(address.get());
  return !PyErr_Occurred();
}

int TensorMaps::encode(const char* parameters, Encoded& encoded) const {
  static constexpr unsigned steps[MOST_AXES] = {1, 1, 1, 1, 1};
  for (size_t i = 0; i < maps_.size(); i++) {
    const Map& map = maps_[i];
    void* address;
    std::memcpy(&address, parameters + map.offset, sizeof address);
    // The driver takes the first stride to be the size of an item.
    if (int code = cuTensorMapEncodeTiled(encoded.maps[i], map.type, map.axes, address, map.extents, map.strides + 1,
                                          map.box, steps, NOT_INTERLEAVED, map.swizzle, FETCH_128_BYTES, FILL_WITH_ZEROS))
      return code;
  }
  return 0;
}
