#include "arrays/array.h"

#include <algorithm>

#include "memory/pool.h"

PyTypeObject* array_type;

namespace {

using Self = Object<Array>;
using Address = unsigned long long;

bool is_contiguous(const Array& array, int64_t itemsize, bool last_axis_first) {
  size_t rank = array.shape.size();
  int64_t expected = itemsize;
  for (size_t step = 0; step < rank && array.size; step++) {
    size_t axis = last_axis_first ? rank - 1 - step : step;
    if (array.shape[axis] != 1 && array.strides[axis] != expected) return false;
    expected *= array.shape[axis];
  }
  return true;
}

// Returns what is wrong with the array, or null.
const char* find_problem(Array& array, const Dtype& dtype) {
  if (array.shape.size() != array.strides.size()) return "shape and strides differ in length";
  if (array.shape.size() > MAX_RANK) return "an array has at most 64 dimensions";
  int64_t below = 0, above = dtype.itemsize, bytes;
  uint64_t address_bits = array.pointer;
  array.size = 1;
  for (size_t axis = 0; axis < array.shape.size(); axis++) {
    int64_t extent = array.shape[axis], reach;
    if (extent < 0) return "negative dimensions are not allowed";
    if (extent > 1) address_bits |= array.strides[axis];
    int64_t& side = array.strides[axis] < 0 ? below : above;
    if (product_overflows(array.size, extent, array.size) ||
        product_overflows(array.size, dtype.itemsize, bytes) ||
        product_overflows(std::max<int64_t>(extent - 1, 0), array.strides[axis], reach) ||
        sum_overflows(side, reach, side))
      return "the array is too large to address";
  }
  array.first_byte = array.pointer + (array.size ? below : 0);
  array.end_byte = array.pointer + (array.size ? above : 0);
  array.c_contiguous = is_contiguous(array, dtype.itemsize, true);
  array.f_contiguous = is_contiguous(array, dtype.itemsize, false);
  array.aligned = !array.size || address_bits % std::max(dtype.alignment, 1LL) == 0;
  array.type_key = uint64_t(dtype.token) << 32 | uint16_t(array.device) * 0x10000ull | array.shape.size() << 8 |
                   array.c_contiguous << 3 | array.f_contiguous << 2 | array.aligned << 1 | array.readonly;
  return nullptr;
}

int init(PyObject* self, PyObject* args, PyObject* kwargs) {
  static const char* names[] = {"pointer", "shape", "strides", "dtype", "device", "readonly", nullptr};
  PyObject *pointer, *shape, *strides, *dtype;
  int readonly = 0;
  Array array;
  Dtype traits;
  if (!PyArg_ParseTupleAndKeywords(args, kwargs, "OOOOi|p", const_cast<char**>(names), &pointer, &shape,
                                   &strides, &dtype, &array.device, &readonly))
    return -1;
  Owned address(PyNumber_Index(pointer));
  if (address) array.pointer = PyLong_AsUnsignedLongLong(address.get());
  if (PyErr_Occurred() || !from_sequence(shape, array.shape) || !from_sequence(strides, array.strides) ||
      !read_dtype(dtype, traits, &array.field_names))
    return -1;
  array.readonly = readonly;
  array.dtype = share(dtype);
  if (Self::of(self).type_key) return PyErr_SetString(PyExc_ValueError, "an array cannot be initialised twice"), -1;
  if (!measure(array, traits)) return -1;
  Self::of(self) = std::move(array);
  return 0;
}

PyObject* mark_foreign(PyObject* self, PyObject* args) {
  unsigned long long stream;
  int is_current;
  if (!PyArg_ParseTuple(args, "Kp", &stream, &is_current)) return nullptr;
  Self::of(self).stream = (void*)stream;
  Self::of(self).origin = is_current && stream ? Origin::Library : Origin::Borrowed;
  Py_RETURN_NONE;
}

PyObject* mark_tensor(PyObject* self, PyObject* tensor) {
  Self::of(self).tensor = tensor;
  Py_RETURN_NONE;
}

PyObject* use_on(PyObject* self, PyObject* stream) {
  void* handle = PyLong_AsVoidPtr(stream);
  if (PyErr_Occurred()) return nullptr;
  note_use(Self::of(self), handle);
  Py_RETURN_NONE;
}

PyObject* at(PyObject* self, PyObject* address) {
  if (!Self::of(self).type_key) return PyErr_Format(PyExc_ValueError, "the array is not initialised");
  Array array = copy_layout(Self::of(self));
  Dtype traits;
  array.pointer = PyLong_AsUnsignedLongLong(address), array.readonly = false;
  if (PyErr_Occurred() || !read_dtype(array.dtype.get(), traits, &array.field_names) || !measure(array, traits))
    return nullptr;
  return wrap_array(std::move(array));
}

PyMethodDef methods[] = {
    {"_at", at, METH_O, "A writable array of this layout at an address. It keeps nothing alive, and orders no streams."},
    {"_mark_tensor", mark_tensor, METH_O, "Have writes raise the version of this tensor, which the caller keeps alive."},
    {"_use_on", use_on, METH_O, "Tell the pool that work on this stream uses the addresses in `_extent`."},
    {"mark_foreign", mark_foreign, METH_VARARGS,
     "Have launches keep this alive and order themselves with a stream (0: none), or join it if it is current."},
    {},
};

PyObject* frozen_dtype(PyObject* self, void*) {
  const Array& array = Self::of(self);
  if (!array.field_names) return Py_NewRef(array.dtype ? array.dtype.get() : Py_None);
  Dtype traits;
  return read_dtype(array.dtype.get(), traits) ? Py_NewRef(traits.frozen) : nullptr;
}

#define GETTER(name, value) \
  {name, [](PyObject* self, void*) -> PyObject* { const Array& a = Self::of(self); return value; }}

PyGetSetDef getters[] = {
    GETTER("pointer", (note_escape(a), PyLong_FromUnsignedLongLong(a.pointer))),
    GETTER("_address", PyLong_FromUnsignedLongLong(a.pointer)),
    GETTER("_extent", Py_BuildValue("KKK", Address(a.first_byte), Address(a.end_byte), Address(a.pointer))),
    GETTER("shape", to_tuple(a.shape.data(), a.shape.size())),
    GETTER("strides", to_tuple(a.strides.data(), a.strides.size())),
    GETTER("dtype", Py_NewRef(a.dtype ? a.dtype.get() : Py_None)),
    {"_frozen_dtype", frozen_dtype, nullptr, "The dtype, or for records a copy that later renaming does not reach."},
    GETTER("ndim", PyLong_FromSize_t(a.shape.size())),
    GETTER("size", PyLong_FromLongLong(a.size)),
    GETTER("layout", PyUnicode_FromString(a.c_contiguous ? "C" : a.f_contiguous ? "F" : "A")),
    GETTER("f_contiguous", PyBool_FromLong(a.f_contiguous)),
    GETTER("aligned", PyBool_FromLong(a.aligned)),
    GETTER("readonly", PyBool_FromLong(a.readonly)),
    GETTER("device_id", PyLong_FromLong(a.device)),
    GETTER("foreign_stream", PyLong_FromVoidPtr(a.stream)),
    {},
};

PyType_Slot slots[] = {
    {Py_tp_doc, (void*)"A strided view of device memory, which a launch reads without running Python."},
    {Py_tp_new, (void*)Self::create},
    {Py_tp_init, (void*)init},
    {Py_tp_dealloc, (void*)Self::destroy},
    {Py_tp_getset, getters},
    {Py_tp_methods, methods},
    {},
};

PyType_Spec spec = {"cuda_dispatch.Array", sizeof(Self), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};

}  // namespace

bool follow_renaming(Array& array) {
  Dtype traits;
  return read_dtype(array.dtype.get(), traits, &array.field_names) && measure(array, traits);
}

bool measure(Array& array, const Dtype& dtype) {
  const char* problem = find_problem(array, dtype);
  if (problem) PyErr_SetString(PyExc_ValueError, problem);
  return !problem;
}

Array copy_layout(const Array& array) {
  Array copy;
  copy.pointer = array.pointer, copy.first_byte = array.first_byte, copy.end_byte = array.end_byte;
  copy.type_key = array.type_key, copy.size = array.size, copy.device = array.device;
  copy.c_contiguous = array.c_contiguous, copy.f_contiguous = array.f_contiguous;
  copy.aligned = array.aligned, copy.readonly = array.readonly;
  copy.shape = array.shape, copy.strides = array.strides;
  copy.dtype = share(array.dtype.get()), copy.field_names = array.field_names;
  return copy;
}

PyObject* wrap_array(Array&& array, PyTypeObject* type) {
  PyObject* self = Self::create(type, nullptr, nullptr);
  if (self) Self::of(self) = std::move(array);
  return self;
}

bool add_array_type(PyObject* module) { return (array_type = add_type(module, spec)); }
