#include "arrays/dlpack.h"

#include "driver.h"
#include "memory/pool.h"

namespace {

constexpr int CPU = 1, CUDA = 2, CUDA_HOST = 3, CUDA_MANAGED = 13;
constexpr uint64_t READ_ONLY = 1, COPIED = 2;

struct Unversioned {
  static constexpr const char *NAME = "dltensor", *USED = "used_dltensor";
  DLTensor tensor;
  void* context;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  static constexpr const char *NAME = "dltensor_versioned", *USED = "used_dltensor_versioned";
  uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  DLTensor tensor;
};

struct KnownDtype {
  uint8_t code, bits;
  PyObject* dtype;
  Dtype traits;
};

const KnownDtype* find_dtype(const DLTensor& tensor) {
  static std::vector<KnownDtype> known;
  for (const KnownDtype& each : known)
    if (each.code == tensor.code && each.bits == tensor.bits && tensor.lanes == 1) return &each;
  Owned module(PyImport_ImportModule("cuda_dispatch.dlpack"));
  Owned dtype(module ? PyObject_CallMethod(module.get(), "dtype_of", "iii", tensor.code, tensor.bits, tensor.lanes)
                     : nullptr);
  Dtype traits;
  if (!dtype || !read_dtype(dtype.get(), traits)) return nullptr;
  known.push_back({tensor.code, tensor.bits, dtype.release(), traits});
  return &known.back();
}

int device_of(const DLTensor& tensor) {
  if (tensor.device_type == CUDA_HOST || tensor.device_type == CUDA_MANAGED) return EVERY_DEVICE;
  if (tensor.device_type == CUDA && driver.is_gpu()) return tensor.device_id;
  return tensor.device_type == CPU && !driver.is_gpu() ? 0 : OUT_OF_REACH;
}

// Calls the deleter, unless a consumer has renamed the capsule to take that over.
template <typename Managed>
void destroy_capsule(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, Managed::NAME)) return;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::NAME));
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  if (managed->deleter) managed->deleter(managed);
  PyErr_Restore(type, value, traceback);
}

template <typename Managed>
PyObject* consume(PyObject* capsule, Managed* managed, bool readonly) {
  Array array;
  array.readonly = readonly;
  if (!read_tensor(managed->tensor, array)) return nullptr;
  Owned view(wrap_array(std::move(array)));
  Owned owner(view ? PyCapsule_New(managed, Managed::NAME, destroy_capsule<Managed>) : nullptr);
  if (!owner) return nullptr;
  PyCapsule_SetName(capsule, Managed::USED);
  return PyTuple_Pack(2, view.get(), owner.get());
}

template <typename Managed>
struct Export {
  Managed managed{};
  std::vector<int64_t> shape, strides;
  PyObject* owner;

  static void release(Managed* managed) {
    auto* self = static_cast<Export*>(managed->context);
    if (Py_IsInitialized()) {  // a consumer may let go on any thread, or after Python has ended
      PyGILState_STATE state = PyGILState_Ensure();
      Py_DECREF(self->owner);
      PyGILState_Release(state);
    }
    delete self;
  }

  PyObject* finish(PyObject* object, DLTensor tensor) {
    const Array& array = Object<Array>::of(object);
    note_escape(array);
    shape = array.shape, owner = Py_NewRef(object);
    for (int64_t stride : array.strides) strides.push_back(stride / (tensor.bits / 8));
    tensor.data = array.size ? (void*)array.pointer : nullptr;
    tensor.ndim = shape.size(), tensor.shape = shape.data(), tensor.strides = strides.data();
    managed.tensor = tensor, managed.context = this, managed.deleter = release;
    PyObject* capsule = PyCapsule_New(&managed, Managed::NAME, destroy_capsule<Managed>);
    if (!capsule) release(&managed);
    return capsule;
  }
};

}  // namespace

bool read_tensor(const DLTensor& tensor, Array& array) {
  if (tensor.ndim < 0 || size_t(tensor.ndim) > MAX_RANK || (tensor.ndim && !tensor.shape))
    return PyErr_Format(PyExc_ValueError, "a DLPack tensor cannot have %d dimensions", tensor.ndim), false;
  const KnownDtype* known = find_dtype(tensor);
  if (!known) return false;
  array.pointer = uintptr_t(tensor.data) + tensor.byte_offset;
  array.device = device_of(tensor);
  array.dtype = share(known->dtype);
  array.shape.assign(tensor.shape, tensor.shape + tensor.ndim);
  array.strides.resize(tensor.ndim);
  int64_t packed = 1;
  bool overflow = false;
  for (int axis = tensor.ndim - 1; axis >= 0; axis--) {
    int64_t elements = tensor.strides ? tensor.strides[axis] : packed;
    overflow |= product_overflows(elements, known->traits.itemsize, array.strides[axis]);
    overflow |= product_overflows(packed, tensor.shape[axis], packed);
  }
  if (overflow) return PyErr_SetString(PyExc_ValueError, "the array is too large to address"), false;
  if (!measure(array, known->traits)) return false;
  if (array.size && !tensor.data) return PyErr_SetString(PyExc_ValueError, "the tensor has no memory"), false;
  return true;
}

PyObject* import_dlpack(PyObject*, PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Unversioned::NAME))
    return consume(capsule, static_cast<Unversioned*>(PyCapsule_GetPointer(capsule, Unversioned::NAME)), false);
  if (!PyCapsule_IsValid(capsule, Versioned::NAME))
    return PyErr_Format(PyExc_TypeError, "%R is not a DLPack capsule, or it has been used", capsule);
  auto* managed = static_cast<Versioned*>(PyCapsule_GetPointer(capsule, Versioned::NAME));
  if (managed->major != 1) return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", managed->major);
  return consume(capsule, managed, managed->flags & READ_ONLY);
}

PyObject* export_dlpack(PyObject*, PyObject* args) {
  PyObject* array;
  DLTensor tensor{};
  int versioned, copied;
  if (!PyArg_ParseTuple(args, "O!(bb)(ii)pp", array_type, &array, &tensor.code, &tensor.bits, &tensor.device_type,
                        &tensor.device_id, &versioned, &copied))
    return nullptr;
  if (tensor.bits < 8) return PyErr_Format(PyExc_ValueError, "an element has at least 8 bits");
  tensor.lanes = 1;
  if (!versioned) return (new Export<Unversioned>)->finish(array, tensor);
  auto* exported = new Export<Versioned>;
  exported->managed.major = 1;
  exported->managed.flags = (Object<Array>::of(array).readonly ? READ_ONLY : 0) | (copied ? COPIED : 0);
  return exported->finish(array, tensor);
}
