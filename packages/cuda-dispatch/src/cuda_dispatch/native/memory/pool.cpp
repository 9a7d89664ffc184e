#include "memory/pool.h"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

#include "launch/dispatcher.h"
#include "arrays/writes.h"
#include "driver.h"
#include "launch/ordering.h"
#include "memory/fence.h"
#include "memory/upload.h"

// The shelves are only touched with the GIL, and never call the driver, so an array can die on any thread.
struct Shelves {
  struct Dropped {
    uint64_t pointer, size, serial;
  };
  struct Queue {
    std::deque<Dropped> blocks;
    uint64_t bytes = 0;
  };
  Queue dropped[3];  // by Use
  std::unordered_map<uint64_t, std::vector<uint64_t>> idle;  // by size
  uint64_t idle_bytes = 0, serial = 0;
  EarlyUploads uploads;  // to any block, since one may have changed hands before they land

  void shelve(uint64_t pointer, uint64_t size) { idle[size].push_back(pointer), idle_bytes += size; }

  void recycle(Use use, uint64_t up_to) {
    Queue& queue = dropped[size_t(use)];
    for (; !queue.blocks.empty() && queue.blocks.front().serial <= up_to; queue.blocks.pop_front())
      shelve(queue.blocks.front().pointer, queue.blocks.front().size), queue.bytes -= queue.blocks.front().size;
  }

  uint64_t pop(uint64_t size) {
    auto shelf = idle.find(size);
    if (shelf == idle.end() || shelf->second.empty()) return 0;
    uint64_t pointer = shelf->second.back();
    shelf->second.pop_back(), idle_bytes -= size;
    return pointer;
  }
};

Lease::~Lease() {
  Shelves::Queue& queue = shelves->dropped[size_t(use)];
  queue.blocks.push_back({pointer, size, ++shelves->serial}), queue.bytes += size;
}

void note_use(const Array& array, void* stream) {
  if (!is_legacy(stream)) note_escape(array);
  else if (array.lease) array.lease->use = std::max(array.lease->use, Use::Legacy);
}

void note_escape(const Array& array) {
  if (!array.lease) return;
  array.lease->use = Use::Anywhere;
  array.lease->shelves->uploads.land();
}

namespace {

constexpr uint64_t FENCE_BLOCKS = 32, FENCE_BYTES = 16 << 20;  // either is worth an event

struct Pool {
  std::shared_ptr<Shelves> shelves = std::make_shared<Shelves>();
  Fence fence;
  Owned array_class;
  int device = 0;
  bool serves = true;
};

using Self = Object<Pool>;

std::map<void*, PyObject*>& pools = *new std::map<void*, PyObject*>;  // by context

// Eight sizes for each doubling, in steps from 512 bytes to 2 MB.
uint64_t size_class(uint64_t bytes) {
  uint64_t step = std::clamp<uint64_t>((1ull << highest_bit(bytes | 1)) / 8, 512, 2 << 20);
  return (bytes + step - 1) / step * step;
}

bool read_plain_shape(PyObject* shape, std::vector<int64_t>& out) {
  bool is_tuple = PyTuple_CheckExact(shape);
  out.resize(is_tuple ? PyTuple_GET_SIZE(shape) : 1);
  for (size_t axis = 0; axis < out.size(); axis++) {
    PyObject* extent = is_tuple ? PyTuple_GET_ITEM(shape, axis) : shape;
    int overflow;
    if (!PyLong_CheckExact(extent) || (out[axis] = PyLong_AsLongLongAndOverflow(extent, &overflow)) < 1) return false;
  }
  return out.size() <= MAX_RANK;
}

PyObject* take(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  Pool& pool = Self::of(self);
  if (count < 2 || count > 3) return PyErr_Format(PyExc_TypeError, "take(shape, dtype, fortran=False)");
  Array array;
  Dtype dtype;
  if (!pool.serves || !pool.array_class || !read_plain_shape(args[0], array.shape)) Py_RETURN_NONE;
  if (!read_dtype(args[1], dtype, &array.field_names)) return nullptr;
  size_t rank = array.shape.size();
  int64_t bytes = dtype.itemsize;
  array.strides.resize(rank);
  for (size_t step = 0; step < rank; step++) {
    size_t axis = count == 3 && args[2] == Py_True ? step : rank - 1 - step;
    array.strides[axis] = bytes;
    if (product_overflows(bytes, array.shape[axis], bytes)) Py_RETURN_NONE;
  }
  Shelves& shelves = *pool.shelves;
  uint64_t size = size_class(bytes);
  shelves.recycle(Use::Nowhere, shelves.serial);
  if (!(array.pointer = shelves.pop(size))) Py_RETURN_NONE;
  array.lease.reset(new Lease{pool.shelves, array.pointer, size});
  array.device = pool.device, array.dtype = share(args[1]);
  if (!measure(array, dtype)) return nullptr;
  PyObject* result = Object<Array>::create((PyTypeObject*)pool.array_class.get(), nullptr, nullptr);
  if (result) Object<Array>::of(result) = std::move(array);
  return result;
}

bool is_flat_like(const Array& array, const Py_buffer& host) {
  bool alike = size_t(host.ndim) == array.shape.size() && array.size && (array.c_contiguous || array.f_contiguous);
  for (int axis = 0; alike && axis < host.ndim; axis++)
    alike = host.shape[axis] == array.shape[axis] && (host.shape[axis] == 1 || host.strides[axis] == array.strides[axis]);
  return alike;
}

bool has_escaped(const Array& array) { return !array.lease || array.lease->use == Use::Anywhere; }

// False if it raises.
bool copy_flat(const Array& array, const Py_buffer& host, bool upload) {
  void *target = upload ? (void*)array.pointer : host.buf, *source = upload ? host.buf : (void*)array.pointer;
  bool early = upload && !has_escaped(array) && driver.is_gpu() && EarlyUploads::suit(source, host.len);
  int code = 0;
  Py_BEGIN_ALLOW_THREADS
  if (!driver.is_gpu()) std::memmove(target, source, host.len);
  else if (early) code = array.lease->shelves->uploads.send(target, source, host.len);
  else if (!(code = upload ? queue_upload(target, source, host.len)
                           : driver.cuMemcpyAsync(target, source, host.len, driver.default_stream)))
    code = driver.cuStreamSynchronize(driver.default_stream);
  Py_END_ALLOW_THREADS
  if (code) return raise_driver_error(code, early ? "cuMemcpyHtoD" : "cuMemcpyAsync"), false;
  if (early && has_escaped(array)) note_escape(array);  // on another thread, meanwhile
  return true;
}

PyObject* copy(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  static PyObject* dtype_name = PyUnicode_InternFromString("dtype");
  if (count != 3 || !PyObject_TypeCheck(args[0], array_type))
    return PyErr_Format(PyExc_TypeError, "copy(array, host, to_device)");
  const Array& array = Object<Array>::of(args[0]);
  bool upload = args[2] == Py_True;
  Py_buffer host;
  bool needs_ordering = array.stream && !is_same_stream(array.stream, driver.default_stream);
  if (array.device != Self::of(self).device || (upload && (array.readonly || array.tensor || is_watched(array))) || needs_ordering ||
      Owned(PyObject_GetAttr(args[1], dtype_name)) != array.dtype ||
      PyObject_GetBuffer(args[1], &host, PyBUF_STRIDES | (upload ? 0 : PyBUF_WRITABLE))) {
    PyErr_Clear();
    Py_RETURN_FALSE;
  }
  bool alike = is_flat_like(array, host), failed = alike && !copy_flat(array, host, upload);
  PyBuffer_Release(&host);
  if (failed) return nullptr;
  if (alike) Owned(release_finished(nullptr, nullptr));
  return PyBool_FromLong(alike);
}

PyObject* make_arrays_of(PyObject* self, PyObject* array_class) {
  if (!PyType_Check(array_class) || !PyType_IsSubtype((PyTypeObject*)array_class, array_type))
    return PyErr_Format(PyExc_TypeError, "%R is not a subclass of Array", array_class);
  Self::of(self).array_class = share(array_class);
  Py_RETURN_NONE;
}

PyObject* make_current(PyObject* self, PyObject*) {
  if (void* context = driver.current_context()) Py_XSETREF(pools[context], Py_NewRef(self));
  Py_RETURN_NONE;
}

PyObject* add(PyObject* self, PyObject* args) {
  unsigned long long pointer, size;
  if (!PyArg_ParseTuple(args, "KK", &pointer, &size)) return nullptr;
  Self::of(self).shelves->shelve(pointer, size);
  Py_RETURN_NONE;
}

PyObject* recycle(PyObject* self, PyObject* args) {
  unsigned long long serial;
  int everywhere;
  if (!PyArg_ParseTuple(args, "Kp", &serial, &everywhere)) return nullptr;
  Shelves& shelves = *Self::of(self).shelves;
  shelves.recycle(Use::Nowhere, serial), shelves.recycle(Use::Legacy, serial);
  if (everywhere) shelves.recycle(Use::Anywhere, serial);
  Py_RETURN_NONE;
}

bool is_current(PyObject* pool) {
  auto found = pools.find(driver.current_context());
  return found != pools.end() && found->second == pool;
}

// Only new blocks count. So a loop comes to have two batches, and takes from one while the other waits.
bool is_worth_an_event(const Shelves::Queue& waiting, const Fence& fence) {
  size_t count = waiting.blocks.size();
  bool has_batch = count >= FENCE_BLOCKS && waiting.blocks[count - FENCE_BLOCKS].serial > fence.fenced();
  return has_batch || waiting.bytes >= FENCE_BYTES;
}

PyObject* reclaim(PyObject* self, PyObject* must_wait) {
  Pool& pool = Self::of(self);
  Shelves& shelves = *pool.shelves;
  if (!is_worth_an_event(shelves.dropped[size_t(Use::Legacy)], pool.fence) || !is_current(self)) Py_RETURN_NONE;
  if (int code = pool.fence.advance(shelves.serial, must_wait == Py_True))
    return raise_driver_error(code, "cuEventQuery"), nullptr;
  shelves.recycle(Use::Legacy, pool.fence.passed());
  Py_RETURN_NONE;
}

PyObject* remove_largest(PyObject* self, PyObject*) {
  Shelves& shelves = *Self::of(self).shelves;
  uint64_t largest = 0;
  for (auto shelf = shelves.idle.begin(); shelf != shelves.idle.end();)
    if (shelf->second.empty()) shelf = shelves.idle.erase(shelf);
    else largest = std::max(largest, shelf++->first);
  return PyLong_FromUnsignedLongLong(shelves.pop(largest));
}

PyObject* round_size(PyObject*, PyObject* bytes) {
  uint64_t size = PyLong_AsUnsignedLongLong(bytes);
  return PyErr_Occurred() ? nullptr : PyLong_FromUnsignedLongLong(size_class(size));
}

int init(PyObject* self, PyObject* args, PyObject*) { return PyArg_ParseTuple(args, "i", &Self::of(self).device) - 1; }

PyObject* dropped(PyObject* self, void*) {
  const auto& q = Self::of(self).shelves->dropped;
  return Py_BuildValue("(nK)(nK)(nK)", q[0].blocks.size(), q[0].bytes, q[1].blocks.size(), q[1].bytes,
                       q[2].blocks.size(), q[2].bytes);
}

PyMethodDef methods[] = {
    {"take", (PyCFunction)(void*)take, METH_FASTCALL, "A contiguous array over an idle block, or None."},
    {"copy", (PyCFunction)(void*)copy, METH_FASTCALL,
     "Copy between an array and a NumPy array of its layout, and wait. False if it is not so simple."},
    {"make_arrays_of", make_arrays_of, METH_O, "Set the class of the arrays that `take` gives."},
    {"make_current", make_current, METH_NOARGS, "Become what `current_pool` gives in the current context."},
    {"add", add, METH_VARARGS, "Take in an idle block, whose size `size_class` gave."},
    {"recycle", recycle, METH_VARARGS,
     "Make idle what was dropped up to a serial: that of the legacy stream, or that of every stream."},
    {"reclaim", reclaim, METH_O,
     "Make idle what the legacy stream is seen to be done with, once enough has gathered. True waits for it."},
    {"remove_largest", remove_largest, METH_NOARGS, "Give up the largest idle block: its address, or 0."},
    {"size_class", round_size, METH_O | METH_STATIC, "The size of the blocks that hold this many bytes."},
    {},
};

PyGetSetDef getters[] = {
    {"dropped", dropped, nullptr, "(blocks, bytes) that were used nowhere, on the legacy stream, and anywhere."},
    {"serial", [](PyObject* self, void*) { return PyLong_FromUnsignedLongLong(Self::of(self).shelves->serial); }},
    {"idle_bytes", [](PyObject* self, void*) { return PyLong_FromUnsignedLongLong(Self::of(self).shelves->idle_bytes); }},
    {"serves", [](PyObject* self, void*) { return PyBool_FromLong(Self::of(self).serves); },
     [](PyObject* self, PyObject* value, void*) { return Self::of(self).serves = value == Py_True, 0; }},
    {},
};

PyType_Slot slots[] = {
    {Py_tp_doc, (void*)"The blocks of one device that no array holds. Its owner allocates, waits and frees."},
    {Py_tp_new, (void*)Self::create},
    {Py_tp_init, (void*)init},
    {Py_tp_dealloc, (void*)Self::destroy},
    {Py_tp_methods, methods},
    {Py_tp_getset, getters},
    {},
};

PyType_Spec spec = {"cuda_dispatch.Pool", sizeof(Self), 0, Py_TPFLAGS_DEFAULT, slots};

}  // namespace

PyObject* current_pool(PyObject*, PyObject* const* args, Py_ssize_t count) {
  bool even_in_detour = count && args[0] == Py_True;
  auto found = is_detoured() && !even_in_detour ? pools.end() : pools.find(driver.current_context());
  return Py_NewRef(found == pools.end() ? Py_None : found->second);
}

bool add_pool_type(PyObject* module) { return add_type(module, spec); }
