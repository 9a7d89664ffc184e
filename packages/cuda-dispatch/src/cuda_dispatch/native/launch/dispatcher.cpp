#include "launch/dispatcher.h"

#include <algorithm>

#include "driver.h"
#include "launch/overload.h"

namespace {

constexpr int MOST_ROUTES_WITH_CLASSES = 16;  // to one overload

struct Route {
  std::vector<uint64_t> key;
  Owned overload;
  std::vector<Owned> tuple_types;
};

struct Dispatcher {
  Owned name, parameters, defaults;  // a str, a tuple of names, and a dict by name
  Py_ssize_t positional = 0;
  bool variadic = false;
  uint64_t warn_below_blocks = 0;
  std::vector<Route> routes;
};

using Self = Object<Dispatcher>;

long detours = 0;
thread_local bool inside_profiled_call = false;

bool is_profiling() {
  if (PyThreadState_Get()->c_profilefunc) return true;
  // From Python 3.12, cProfile is a monitoring tool.
  static PyObject* monitoring = PySys_GetObject("monitoring");
  static PyObject* get_tool = monitoring ? PyObject_GetAttrString(monitoring, "get_tool") : nullptr;
  static PyObject* profiler = monitoring ? PyObject_GetAttrString(monitoring, "PROFILER_ID") : nullptr;
  return get_tool && Owned(PyObject_CallOneArg(get_tool, profiler)).get() != Py_None;
}

// Repeats the call inside a Python function that has the kernel's name, which is what a profiler sees.
PyObject* call_profiled(PyObject* frame, PyObject* launcher, PyObject* const* args, size_t nargsf, PyObject* keywords) {
  Owned bound(PyMethod_New(frame, launcher));
  if (!bound) return nullptr;
  inside_profiled_call = true;
  PyObject* result = PyObject_Vectorcall(bound.get(), args, PyVectorcall_NARGS(nargsf), keywords);
  inside_profiled_call = false;
  return result;
}

// One argument for each named parameter, then those that `*args` collects.
struct Bound {
  SmallVector<PyObject*, 32> named;
  PyObject* const* rest = nullptr;
  size_t rest_count = 0;
};

bool refuse(const Dispatcher& dispatcher, const char* format, PyObject* parameter) {
  PyErr_Format(PyExc_TypeError, format, dispatcher.name.get(), parameter);
  return false;
}

bool bind(const Dispatcher& dispatcher, PyObject* const* args, Py_ssize_t given, PyObject* keywords, Bound& bound) {
  PyObject* names = dispatcher.parameters.get();
  if (!names) return PyErr_SetString(PyExc_RuntimeError, "the dispatcher is not initialised"), false;
  if (given > dispatcher.positional && !dispatcher.variadic) {
    PyErr_Format(PyExc_TypeError, "%U() takes %zd positional arguments but %zd were given", dispatcher.name.get(),
                 dispatcher.positional, given);
    return false;
  }
  Py_ssize_t count = PyTuple_GET_SIZE(names), taken = std::min(given, dispatcher.positional);
  PyObject** named = bound.named.grow(count);
  for (Py_ssize_t i = 0; i < count; i++) named[i] = i < taken ? args[i] : nullptr;
  bound.rest = args + taken, bound.rest_count = given - taken;
  for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++) {
    PyObject* keyword = PyTuple_GET_ITEM(keywords, k);
    Py_ssize_t index = PySequence_Index(names, keyword);
    if (index < 0) return PyErr_Clear(), refuse(dispatcher, "%U() got an unexpected keyword argument %R", keyword);
    if (named[index]) return refuse(dispatcher, "%U() got multiple values for argument %R", keyword);
    named[index] = args[given + k];
  }
  for (Py_ssize_t i = taken; i < count; i++)
    if (!named[i] && !(named[i] = PyDict_GetItem(dispatcher.defaults.get(), PyTuple_GET_ITEM(names, i))))
      return refuse(dispatcher, "%U() is missing the argument %R", PyTuple_GET_ITEM(names, i));
  return true;
}

// Modules belong to a context, so the current one is the first word of every key.
inline bool read(PyObject* const* items, size_t count, Arguments& arguments) {
  void* context = driver.current_context();
  arguments.key.push(uintptr_t(context));
  for (size_t i = 0; i < count; i++)
    if (!arguments.read(items[i])) return false;
  return context;
}

Route* find(Dispatcher& dispatcher, const Arguments& arguments) {
  const uint64_t* key = arguments.key.data();
  for (Route& route : dispatcher.routes)
    if (std::equal(route.key.begin(), route.key.end(), key, key + arguments.key.size())) return &route;
  return nullptr;
}

Owned pack(PyObject* const* items, size_t count) {
  Owned tuple(PyTuple_New(count));
  for (size_t i = 0; tuple && i < count; i++) PyTuple_SET_ITEM(tuple.get(), i, Py_NewRef(items[i]));
  return tuple;
}

// The arguments go in the order of the parameters, so what `*args` collects precedes the keyword-only ones.
bool read_variadic(const Dispatcher& dispatcher, const Bound& bound, Arguments& arguments) {
  if (!read(bound.named.data(), dispatcher.positional, arguments) ||
      !arguments.read_tuple(&PyTuple_Type, bound.rest, bound.rest_count))
    return false;
  for (size_t i = dispatcher.positional; i < bound.named.size(); i++)
    if (!arguments.read(bound.named[i])) return false;
  return true;
}

PyObject* miss(PyObject* self, PyObject* launcher, Bound& bound) {
  const Dispatcher& dispatcher = Self::of(self);
  Owned rest;
  if (dispatcher.variadic) {
    if (!(rest = pack(bound.rest, bound.rest_count))) return nullptr;
    bound.named.push(rest.get());
    PyObject** end = bound.named.data() + bound.named.size();
    std::rotate(bound.named.data() + dispatcher.positional, end - 1, end);
  }
  Owned args = pack(bound.named.data(), bound.named.size());
  return args ? PyObject_CallMethod(self, "_miss", "OO", launcher, args.get()) : nullptr;
}

// A program may make a new named tuple class for each launch. Gives what must be dropped for one more.
Route take_spare_route(std::vector<Route>& routes, PyObject* overload) {
  auto has_classes = [&](const Route& route) { return route.overload.get() == overload && route.tuple_types.size(); };
  if (std::count_if(routes.begin(), routes.end(), has_classes) < MOST_ROUTES_WITH_CLASSES) return {};
  auto oldest = std::find_if(routes.begin(), routes.end(), has_classes);
  Route spare = std::move(*oldest);
  routes.erase(oldest);
  return spare;
}

PyObject* remember(PyObject* self, PyObject* call) {
  PyObject *args, *overload;
  if (!PyArg_ParseTuple(call, "O!O!", &PyTuple_Type, &args, overload_type, &overload)) return nullptr;
  Arguments arguments;
  if (!read(PySequence_Fast_ITEMS(args), PyTuple_GET_SIZE(args), arguments) || find(Self::of(self), arguments))
    Py_RETURN_NONE;
  // Python lets another device's array pass only if it is empty or a peer's, and must see each one.
  if (!are_on_its_device(overload, arguments)) Py_RETURN_NONE;
  Route route{{arguments.key.data(), arguments.key.data() + arguments.key.size()}, share(overload)};
  for (size_t i = 0; i < arguments.tuple_types.size(); i++) route.tuple_types.push_back(share(arguments.tuple_types[i]));
  Route dropped = take_spare_route(Self::of(self).routes, overload);
  Self::of(self).routes.push_back(std::move(route));
  Py_RETURN_NONE;
}

int clear(PyObject* self) {
  std::vector<Route> dropped;
  dropped.swap(Self::of(self).routes);
  return 0;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(Self::of(self).defaults.get());
  for (const Route& route : Self::of(self).routes) {
    Py_VISIT(route.overload.get());
    for (const Owned& type : route.tuple_types) Py_VISIT(type.get());
  }
  return 0;
}

int init(PyObject* self, PyObject* args, PyObject* kwargs) {
  static const char* names[] = {"name", "parameters", "positional", "variadic", "defaults", nullptr};
  Dispatcher& dispatcher = Self::of(self);
  PyObject *name, *parameters, *defaults;
  Py_ssize_t positional;
  int variadic;
  if (!PyArg_ParseTupleAndKeywords(args, kwargs, "UO!npO!", const_cast<char**>(names), &name, &PyTuple_Type,
                                   &parameters, &positional, &variadic, &PyDict_Type, &defaults))
    return -1;
  if (dispatcher.parameters || positional < 0 || positional > PyTuple_GET_SIZE(parameters))
    return PyErr_SetString(PyExc_ValueError, "a dispatcher is initialised once, with its own parameters"), -1;
  dispatcher.defaults.reset(PyDict_Copy(defaults));
  if (!dispatcher.defaults) return -1;
  dispatcher.name = share(name), dispatcher.parameters = share(parameters);
  dispatcher.positional = positional, dispatcher.variadic = variadic;
  return 0;
}

PyObject* warn_below(PyObject* self, PyObject* blocks) {
  uint64_t count = PyLong_AsUnsignedLongLong(blocks);
  if (PyErr_Occurred()) return nullptr;
  Self::of(self).warn_below_blocks = count;
  Py_RETURN_NONE;
}

PyMethodDef methods[] = {
    {"_remember", remember, METH_VARARGS, "Send later arguments of these types straight to the overload."},
    {"_forget", [](PyObject* self, PyObject*) { return clear(self), Py_NewRef(Py_None); }, METH_NOARGS,
     "Drop all that was remembered."},
    {"_miss_below", warn_below, METH_O, "Send launches of fewer blocks than this to `_miss`."},
    {},
};

PyType_Slot slots[] = {
    {Py_tp_doc, (void*)"Launches overloads that it knows, and calls `_miss(launcher, args)` for the rest."},
    {Py_tp_new, (void*)Self::create},
    {Py_tp_init, (void*)init},
    {Py_tp_dealloc, (void*)Self::destroy},
    {Py_tp_traverse, (void*)traverse},
    {Py_tp_clear, (void*)clear},
    {Py_tp_methods, methods},
    {Py_mp_subscript, (void*)configure},
    {},
};

PyType_Spec spec = {"cuda_dispatch.Dispatcher", sizeof(Self), 0,
                    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots};

}  // namespace

PyObject* dispatch(PyObject* self, PyObject* const* args, size_t nargsf, PyObject* keywords) {
  const Launcher& launcher = Object<Launcher>::of(self);
  Dispatcher& dispatcher = Self::of(launcher.dispatcher);
  if (is_profiling() && !inside_profiled_call) {
    Owned frame(PyObject_GetAttrString(launcher.dispatcher, "_profiler_frame"));
    if (frame) return call_profiled(frame.get(), self, args, nargsf, keywords);
    PyErr_Clear();
  }
  Bound bound;
  if (!bind(dispatcher, args, PyVectorcall_NARGS(nargsf), keywords, bound)) return nullptr;
  const int64_t* grid = launcher.configuration.grid;
  Arguments arguments;
  bool readable = !detours && uint64_t(grid[0]) * grid[1] * grid[2] >= dispatcher.warn_below_blocks &&
                  (dispatcher.variadic ? read_variadic(dispatcher, bound, arguments)
                                       : read(bound.named.data(), bound.named.size(), arguments));
  if (Route* route = readable ? find(dispatcher, arguments) : nullptr) {
    Owned overload = share(route->overload.get());  // the launch releases the GIL
    Outcome outcome = launch(overload.get(), launcher.configuration, arguments, false);
    if (outcome != Outcome::NoVariant) return outcome == Outcome::Launched ? Py_NewRef(Py_None) : nullptr;
  }
  return miss(launcher.dispatcher, self, bound);
}

PyObject* detour(PyObject*, PyObject* begin) {
  detours += begin == Py_True ? 1 : -1;
  Py_RETURN_NONE;
}

bool is_detoured() { return detours; }

bool add_dispatcher_type(PyObject* module) { return add_type(module, spec); }
