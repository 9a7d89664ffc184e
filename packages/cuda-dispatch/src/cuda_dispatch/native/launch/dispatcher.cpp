#include "launch/dispatcher.h"

#include <algorithm>

#include "driver.h"
#include "launch/overload.h"
#include "launch/routes.h"

namespace {

constexpr size_t MOST_RECIPES = 32;

struct Dispatcher {
  Owned name, parameters, defaults;  // a str, a tuple of names, and a dict by name
  Owned view_class;                  // of the foreign arrays that `_launch_known` gets; null if it has no such method
  Py_ssize_t positional = 0;
  bool variadic = false;
  uint64_t warn_below_blocks = 0;
  std::vector<int64_t> statics;  // the positions of the `Static` parameters, among which `*args` is one
  std::vector<Recipe> recipes;
  Routes routes;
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
inline bool read_context(Arguments& arguments) {
  void* context = driver.current_context();
  arguments.key.push(uintptr_t(context));
  return context;
}

inline bool is_static(const Dispatcher& dispatcher, int64_t position) {
  for (int64_t each : dispatcher.statics)
    if (each == position) return true;
  return false;
}

// The arguments for the parameters from position `first` on.
inline bool read(const Dispatcher& dispatcher, PyObject* const* items, size_t count, size_t first, Arguments& arguments) {
  bool has_statics = !dispatcher.statics.empty();
  for (size_t i = 0; i < count; i++)
    if (!(has_statics && is_static(dispatcher, first + i) ? arguments.read_static(items[i]) : arguments.read(items[i])))
      return false;
  return true;
}

Owned pack(PyObject* const* items, size_t count) {
  Owned tuple(PyTuple_New(count));
  for (size_t i = 0; tuple && i < count; i++) PyTuple_SET_ITEM(tuple.get(), i, Py_NewRef(items[i]));
  return tuple;
}

// The arguments go in the order of the parameters, so what `*args` collects precedes the keyword-only ones.
bool read_variadic(const Dispatcher& dispatcher, const Bound& bound, Arguments& arguments) {
  size_t leading = dispatcher.positional;
  return read(dispatcher, bound.named.data(), leading, 0, arguments) &&
         arguments.read_tuple(&PyTuple_Type, bound.rest, bound.rest_count, is_static(dispatcher, leading)) &&
         read(dispatcher, bound.named.data() + leading, bound.named.size() - leading, leading + 1, arguments);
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

// For a launch that has a route, and that Python must see. It gets a value for each of the overload's parameters.
PyObject* launch_known(PyObject* self, PyObject* launcher, PyObject* overload, const Arguments& arguments) {
  static PyObject* method = PyUnicode_InternFromString("_launch_known");
  auto* view_class = (PyTypeObject*)Self::of(self).view_class.get();
  Owned values(PyTuple_New(arguments.values.size()));
  if (!values) return nullptr;
  for (size_t i = 0; i < arguments.values.size(); i++) {
    const Value& value = arguments.values[i];
    bool is_foreign = value.kind == Kind::Array && !PyObject_TypeCheck(value.object, array_type);
    PyObject* item = is_foreign ? owning_view(value.object, *value.array, view_class) : Py_NewRef(value.object);
    if (!item) return nullptr;
    PyTuple_SET_ITEM(values.get(), i, item);
  }
  return PyObject_CallMethodObjArgs(self, method, launcher, overload, values.get(), nullptr);
}

PyObject* remember(PyObject* self, PyObject* call) {
  Dispatcher& dispatcher = Self::of(self);
  PyObject *args, *overload, *flat_sizes = nullptr;
  int needs_python = 0;
  std::vector<int64_t> flat;
  if (!PyArg_ParseTuple(call, "O!O!|Op", &PyTuple_Type, &args, overload_type, &overload, &flat_sizes, &needs_python) ||
      (flat_sizes && !from_sequence(flat_sizes, flat)))
    return nullptr;
  if (flat.size() % 3) return PyErr_Format(PyExc_ValueError, "a size is a parameter, an axis and a value");
  std::vector<Size> sizes;
  for (size_t i = 0; i < flat.size(); i += 3) sizes.push_back({flat[i], flat[i + 1], flat[i + 2]});
  Arguments arguments(&dispatcher.recipes);
  bool readable =
      read_context(arguments) && read(dispatcher, PySequence_Fast_ITEMS(args), PyTuple_GET_SIZE(args), 0, arguments);
  // Python lets another device's array pass only if it is empty or a peer's, and must see each one.
  if (readable && are_on_its_device(overload, arguments))
    dispatcher.routes.add(arguments, std::move(sizes), overload, needs_python);
  Py_RETURN_NONE;
}

PyObject* learn(PyObject* self, PyObject* call) {
  PyObject *type, *how;
  if (!PyArg_ParseTuple(call, "O!O", &PyType_Type, &type, &how)) return nullptr;
  std::vector<Recipe>& recipes = Self::of(self).recipes;
  for (const Recipe& recipe : recipes)
    if (recipe.type.get() == type) Py_RETURN_NONE;
  Recipe dropped;  // freed last, since that may run Python
  if (recipes.size() == MOST_RECIPES) dropped = std::move(recipes.front()), recipes.erase(recipes.begin());
  recipes.push_back(make_recipe(type, how));
  Py_RETURN_NONE;
}

int clear(PyObject* self) {
  std::vector<Recipe> dropped;
  dropped.swap(Self::of(self).recipes);
  Self::of(self).routes.clear();
  return 0;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(Self::of(self).defaults.get());
  Py_VISIT(Self::of(self).view_class.get());
  for (const Recipe& recipe : Self::of(self).recipes) Py_VISIT(recipe.type.get());
  return Self::of(self).routes.traverse(visit, arg);
}

int init(PyObject* self, PyObject* args, PyObject* kwargs) {
  static const char* names[] = {"name",     "parameters", "positional", "variadic",
                                "defaults", "statics",    "view_class", nullptr};
  Dispatcher& dispatcher = Self::of(self);
  PyObject *name, *parameters, *defaults, *statics = nullptr, *view_class = nullptr;
  Py_ssize_t positional;
  int variadic;
  if (!PyArg_ParseTupleAndKeywords(args, kwargs, "UO!npO!|OO!", const_cast<char**>(names), &name, &PyTuple_Type,
                                   &parameters, &positional, &variadic, &PyDict_Type, &defaults, &statics,
                                   &PyType_Type, &view_class))
    return -1;
  if (dispatcher.parameters || positional < 0 || positional > PyTuple_GET_SIZE(parameters))
    return PyErr_SetString(PyExc_ValueError, "a dispatcher is initialised once, with its own parameters"), -1;
  if (view_class && !PyType_IsSubtype((PyTypeObject*)view_class, array_type))
    return PyErr_SetString(PyExc_TypeError, "view_class must be a subclass of Array"), -1;
  dispatcher.view_class.reset(Py_XNewRef(view_class));
  dispatcher.defaults.reset(PyDict_Copy(defaults));
  if (!dispatcher.defaults || (statics && !from_sequence(statics, dispatcher.statics))) return -1;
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
    {"_remember", remember, METH_VARARGS, "Send later arguments of these types and sizes straight to the overload."},
    {"_learn", learn, METH_VARARGS, "Say how to read the instances of a class: by fields, or by an identity."},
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
  Arguments arguments(&dispatcher.recipes);
  bool readable = uint64_t(grid[0]) * grid[1] * grid[2] >= dispatcher.warn_below_blocks && read_context(arguments) &&
                  (dispatcher.variadic ? read_variadic(dispatcher, bound, arguments)
                                       : read(dispatcher, bound.named.data(), bound.named.size(), 0, arguments));
  if (const Route* route = readable ? dispatcher.routes.find(launcher.configuration, arguments) : nullptr) {
    Owned overload = share(route->overload.get());  // the launch releases the GIL
    if (detours || route->needs_python)
      return dispatcher.view_class ? launch_known(launcher.dispatcher, self, overload.get(), arguments)
                                   : miss(launcher.dispatcher, self, bound);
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
