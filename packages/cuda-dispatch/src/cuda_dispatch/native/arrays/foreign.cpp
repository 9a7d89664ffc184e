#include "arrays/foreign.h"

#include "arrays/dlpack.h"
#include "driver.h"

// Readers last as long as the process, and so do the objects that they name.
struct Reader {
  PyTypeObject* type;
  const DLPackExchange* exchange;
  PyObject *is_neg, *is_conj;  // with an exchange: PyTorch's methods, true if the memory does not hold the values
  PyObject* current_stream;    // without: a function that gives an object with `ptr`
};

namespace {

constexpr int DLPACK_COMPLEX = 5;
constexpr uint64_t LARGEST_OFFSET = 1ull << 40;  // in bytes, of a tensor within its storage

std::vector<const Reader*> readers;

#define ATTRIBUTE(object, name)                             \
  [](PyObject* from) {                                      \
    static PyObject* key = PyUnicode_InternFromString(name); \
    return Owned(from ? PyObject_GetAttr(from, key) : nullptr); \
  }(object)

bool read_address(const Owned& number, uint64_t& out) {
  if (number) out = PyLong_AsUnsignedLongLong(number.get());
  return !PyErr_Occurred();
}

bool is_false(PyObject* object, PyObject* method) {
  Owned answer(PyObject_Vectorcall(method, &object, 1, nullptr));
  if (answer && answer.get() != Py_False) PyErr_SetString(PyExc_TypeError, "a kernel cannot take a lazy view");
  return answer.get() == Py_False;
}

// PyTorch gives a view of a tensor that has no memory, as in `torch.func.functionalize`, its offset as its address.
bool has_memory(PyObject* object, const DLTensor& tensor, const Array& array) {
  static PyObject* method = PyUnicode_InternFromString("storage_offset");
  if (!array.size || array.pointer > LARGEST_OFFSET) return true;
  uint64_t items = 0;
  if (!read_address(Owned(PyObject_CallMethodNoArgs(object, method)), items)) return false;
  if (items * (tensor.bits / 8) != array.pointer) return true;
  return PyErr_SetString(PyExc_ValueError, "the tensor has no memory"), false;
}

bool by_exchange(const Reader& reader, PyObject* object, StreamMemo& memo, Array& array) {
  DLTensor tensor;
  if (reader.exchange->borrow_tensor(object, &tensor) || !read_tensor(tensor, array)) return false;
  if (reader.is_neg &&
      (!is_false(object, reader.is_neg) || (tensor.code == DLPACK_COMPLEX && !is_false(object, reader.is_conj))))
    return false;
  if (reader.is_neg && !has_memory(object, tensor, array)) return false;
  if (!driver.is_gpu() || array.device < 0 || (memo.reader == &reader && memo.device == array.device)) return true;
  memo = {&reader, array.device};
  return !reader.exchange->current_stream(tensor.device_type, tensor.device_id, &memo.stream);
}

bool by_attributes(const Reader& reader, PyObject* object, StreamMemo& memo, Array& array) {
  Owned data = ATTRIBUTE(object, "data"), device, shape, strides;
  Dtype traits;
  if (!read_address(ATTRIBUTE(data.get(), "ptr"), array.pointer) || !(device = ATTRIBUTE(data.get(), "device_id")) ||
      !(shape = ATTRIBUTE(object, "shape")) || !from_sequence(shape.get(), array.shape) ||
      !(strides = ATTRIBUTE(object, "strides")) || !from_sequence(strides.get(), array.strides) ||
      !(array.dtype = ATTRIBUTE(object, "dtype")) || !read_dtype(array.dtype.get(), traits))
    return false;
  array.device = driver.is_gpu() ? PyLong_AsLong(device.get()) : OUT_OF_REACH;
  if (PyErr_Occurred() || !measure(array, traits)) return false;
  if (memo.reader == &reader) return true;
  uint64_t handle = 0;
  Owned stream(PyObject_CallNoArgs(reader.current_stream));
  if (!read_address(ATTRIBUTE(stream.get(), "ptr"), handle)) return false;
  memo = {&reader, array.device, (void*)handle};
  return true;
}

PyObject* add_reader(const Reader& reader) {
  Py_INCREF(reader.type), Py_XINCREF(reader.current_stream);
  readers.push_back(new Reader(reader));
  Py_RETURN_TRUE;
}

}  // namespace

const Reader* find_reader(PyTypeObject* type) {
  for (const Reader* reader : readers)
    if (reader->type == type) return reader;
  return nullptr;
}

bool read_foreign(const Reader& reader, PyObject* object, StreamMemo& memo, Array& array) {
  if (!(reader.exchange ? by_exchange : by_attributes)(reader, object, memo, array)) return false;
  array.origin = Origin::Library;
  array.tensor = reader.is_neg ? object : nullptr;
  array.stream = memo.reader == &reader && memo.stream ? memo.stream : LEGACY_STREAM;
  return true;
}

PyObject* owning_view(PyObject* object, const Array& array, PyTypeObject* type) {
  static PyObject *owner = PyUnicode_InternFromString("owner"), *tensor = PyUnicode_InternFromString("_tensor");
  Array copy = copy_layout(array);
  copy.origin = array.origin, copy.stream = array.stream, copy.tensor = array.tensor;
  Owned view(wrap_array(std::move(copy), type));
  if (!view || PyObject_SetAttr(view.get(), owner, object)) return nullptr;
  if (array.tensor && PyObject_SetAttr(view.get(), tensor, object)) return nullptr;
  return view.release();
}

PyObject* read_by_exchange(PyObject*, PyObject* args) {
  PyObject *type, *capsule;
  int has_lazy_views;
  if (!PyArg_ParseTuple(args, "O!Op", &PyType_Type, &type, &capsule, &has_lazy_views)) return nullptr;
  constexpr const char* NAME = "dlpack_exchange_api";
  auto* exchange = PyCapsule_IsValid(capsule, NAME) ? (DLPackExchange*)PyCapsule_GetPointer(capsule, NAME) : nullptr;
  while (exchange && exchange->major != 1) exchange = exchange->older;
  if (!exchange || !exchange->borrow_tensor || !exchange->current_stream) Py_RETURN_FALSE;
  Owned is_neg, is_conj;
  if (has_lazy_views && !((is_neg = ATTRIBUTE(type, "is_neg")) && (is_conj = ATTRIBUTE(type, "is_conj")))) return nullptr;
  return add_reader({(PyTypeObject*)type, exchange, is_neg.release(), is_conj.release(), nullptr});
}

PyObject* read_by_attributes(PyObject*, PyObject* args) {
  PyObject *type, *current_stream;
  if (!PyArg_ParseTuple(args, "O!O", &PyType_Type, &type, &current_stream)) return nullptr;
  return add_reader({(PyTypeObject*)type, nullptr, nullptr, nullptr, current_stream});
}

PyObject* view_foreign(PyObject*, PyObject* object) {
  const Reader* reader = find_reader(Py_TYPE(object));
  if (!reader) Py_RETURN_NONE;
  Array array;
  StreamMemo memo;
  if (!read_foreign(*reader, object, memo, array)) return nullptr;
  array.tensor = nullptr;  // the view may outlive it
  return wrap_array(std::move(array));
}
