#include "launch/launcher.h"

#include "launch/dispatcher.h"
#include "driver.h"

PyTypeObject* launcher_type;

namespace {

using Self = Object<Launcher>;

// Sizes past 64 bits saturate, so that the launch refuses them by the limit that they break.
bool read_size(PyObject* number, int64_t& out) {
  int overflow;
  out = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (overflow) out = overflow * INT64_MAX;
  return out != -1 || !PyErr_Occurred();
}

bool read_dimensions(PyObject* given, const char* name, int64_t (&out)[3]) {
  out[1] = out[2] = 1;
  if (PyLong_CheckExact(given)) return read_size(given, out[0]);
  bool is_sequence = PyTuple_Check(given) || (PySequence_Check(given) && PySequence_Size(given) >= 0);
  PyErr_Clear();
  Owned items(is_sequence ? PySequence_Tuple(given) : PyTuple_Pack(1, given));
  if (!items) return false;
  Py_ssize_t count = PyTuple_GET_SIZE(items.get());
  bool fits = 1 <= count && count <= 3, integers = true;
  for (Py_ssize_t axis = 0; fits && integers && axis < count; axis++)
    integers = read_size(PyTuple_GET_ITEM(items.get(), axis), out[axis]);
  if (fits && integers) return true;
  PyErr_Clear();
  if (Owned shown{PySequence_List(items.get())})
    PyErr_Format(fits ? PyExc_TypeError : PyExc_ValueError, "%s must be a sequence of %sintegers, got %R", name,
                 fits ? "" : "1, 2 or 3 ", shown.get());
  return false;
}

bool read_stream(PyObject* stream, void*& out) {
  static PyObject* attribute = PyUnicode_InternFromString("raw_handle");
  if (stream == Py_None) return true;
  bool is_number = PyIndex_Check(stream);
  Owned handle(is_number ? PyNumber_Index(stream) : PyObject_GetAttr(stream, attribute));
  if (!handle) {
    PyErr_Clear();
    Owned driver_package(PyImport_ImportModule("cuda_driver.foreign"));
    if (driver_package) handle.reset(PyObject_CallMethod(driver_package.get(), "stream_handle", "(O)", stream));
  }
  if (handle) out = (void*)PyLong_AsUnsignedLongLong(handle.get());
  if (!out && !is_number) out = LEGACY_STREAM;  // the number 0 names no stream, but an object always names one
  if (!PyErr_Occurred()) return true;
  PyErr_Clear();
  PyErr_Format(PyExc_TypeError, "the third item of a launch configuration must be a stream or 0, got %R", stream);
  return false;
}

bool read_shared_bytes(PyObject* given, int64_t& out) {
  if (read_size(given, out)) return true;
  PyErr_Clear();
  PyErr_Format(PyExc_TypeError, "the bytes of dynamic shared memory must be an integer, got %R", given);
  return false;
}

bool read_cluster(PyObject* given, Configuration& configuration) {
  if (!read_dimensions(given, "cluster", configuration.cluster)) return false;
  for (int axis = 0; axis < 3; axis++) {
    int64_t blocks = configuration.cluster[axis];
    if (blocks < 1 || blocks > 1024 || configuration.grid[axis] % blocks)
      return PyErr_Format(PyExc_ValueError, "a cluster of %R blocks does not divide the grid", given), false;
  }
  return true;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(Self::of(self).dispatcher);
  Py_VISIT(Self::of(self).stream);
  return 0;
}

#define GETTER(name, value) \
  {name, [](PyObject* self, void*) -> PyObject* { const Launcher& l = Self::of(self); return value; }}

PyGetSetDef getters[] = {
    GETTER("dispatcher", Py_NewRef(l.dispatcher)),
    GETTER("griddim", to_tuple(l.configuration.grid, 3)),
    GETTER("blockdim", to_tuple(l.configuration.block, 3)),
    GETTER("stream", l.stream ? Py_NewRef(l.stream) : PyLong_FromLong(0)),
    GETTER("cluster", to_tuple(l.configuration.cluster, 3)),
    GETTER("sharedmem", PyLong_FromLongLong(l.configuration.shared_bytes)),
    GETTER("pre_launch_callbacks", PyObject_CallMethod(l.dispatcher, "_pre_launch_callbacks", "O", self)),
    GETTER("args", PyObject_CallMethod(l.dispatcher, "_launch_arguments", nullptr)),
    {},
};

PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(Self, state.call), READONLY}, {}};

// Tracers look `__call__` up in the class. Real calls go by the type's slot, which stays native.
PyObject* show_tracers(PyObject*, PyObject* function) {
  if (PyDict_SetItemString(launcher_type->tp_dict, "__call__", function)) return nullptr;
  PyType_Modified(launcher_type);
  Py_RETURN_NONE;
}

PyMethodDef methods[] = {{"_show_tracers", show_tracers, METH_O | METH_STATIC, nullptr}, {}};

PyType_Slot slots[] = {
    {Py_tp_doc, (void*)"A kernel with a launch configuration. Call it with the kernel's arguments."},
    {Py_tp_dealloc, (void*)Self::destroy},
    {Py_tp_traverse, (void*)traverse},
    {Py_tp_call, (void*)PyVectorcall_Call},
    {Py_tp_getset, getters},
    {Py_tp_members, members},
    {Py_tp_methods, methods},
    {},
};

PyType_Spec spec = {"cuda_dispatch.Launcher", sizeof(Self), 0,
                    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                        Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                    slots};

}  // namespace

PyObject* configure(PyObject* dispatcher, PyObject* subscript) {
  Py_ssize_t count = PyTuple_Check(subscript) ? PyTuple_GET_SIZE(subscript) : 1;
  if (count < 2 || count > 5)
    return PyErr_Format(PyExc_ValueError,
                        "a launch must specify at least the griddim and blockdim, as "
                        "kernel[griddim, blockdim, stream, shared_bytes, cluster]; got %R", subscript);
  PyObject** items = PySequence_Fast_ITEMS(subscript);
  Configuration configuration{{}, {}, 0, {1, 1, 1}};
  if (!read_dimensions(items[0], "griddim", configuration.grid) ||
      !read_dimensions(items[1], "blockdim", configuration.block) ||
      (count > 2 && !read_stream(items[2], configuration.stream)) ||
      (count > 3 && !read_shared_bytes(items[3], configuration.shared_bytes)) ||
      (count > 4 && !read_cluster(items[4], configuration)))
    return nullptr;
  PyObject* self = Self::create(launcher_type, nullptr, nullptr);
  if (!self) return nullptr;
  Launcher& launcher = Self::of(self);
  launcher.call = dispatch;
  launcher.configuration = configuration;
  launcher.dispatcher = Py_NewRef(dispatcher);
  if (count > 2) launcher.stream = launcher.configuration.stream_object = Py_NewRef(items[2]);
  return self;
}

bool add_launcher_type(PyObject* module) { return (launcher_type = add_type(module, spec)); }
