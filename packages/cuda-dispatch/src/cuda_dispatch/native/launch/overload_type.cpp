// The Python class of an overload, which overload.py completes.
#include <algorithm>

#include "driver.h"
#include "launch/ordering.h"
#include "launch/overload.h"
#include "launch/overload_state.h"

PyTypeObject* overload_type;

namespace {

using Self = Object<Overload>;

constexpr size_t MAX_PARAMETER_BYTES = 32764;

PyObject* no_captured_writes(PyObject*, PyObject*) { return PyTuple_New(0); }

// The arguments of the methods `launch` and `measure`.
const Configuration* read_call(PyObject* call, Arguments& arguments) {
  PyObject *launcher, *args;
  if (!PyArg_ParseTuple(call, "O!O!", launcher_type, &launcher, &PyTuple_Type, &args)) return nullptr;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(args); i++)
    if (!arguments.read(PyTuple_GET_ITEM(args, i)))
      return PyErr_Format(PyExc_TypeError, "cannot pass %R to a kernel", PyTuple_GET_ITEM(args, i)), nullptr;
  return &Object<Launcher>::of(launcher).configuration;
}

PyObject* launch_method(PyObject* self, PyObject* call) {
  Arguments arguments;
  const Configuration* configuration = read_call(call, arguments);
  if (configuration && !driver.current_context())
    return PyErr_Format(PyExc_RuntimeError, "this thread has no current device");
  Outcome outcome = configuration ? launch(self, *configuration, arguments, true) : Outcome::Failed;
  return outcome == Outcome::Failed ? nullptr : PyBool_FromLong(outcome == Outcome::Launched);
}

PyObject* capturing_method(PyObject*, PyObject* call) {
  Arguments arguments;
  const Configuration* configuration = read_call(call, arguments);
  if (!configuration) return nullptr;
  Ordering ordering(*configuration, arguments);
  return PyLong_FromVoidPtr(ordering.capturing ? ordering.stream : nullptr);
}

PyObject* measure_method(PyObject* self, PyObject* call) {
  Arguments arguments;
  Packed packed;
  const Configuration* configuration = read_call(call, arguments);
  if (!configuration || !pack(Self::of(self), *configuration, arguments, packed)) return nullptr;
  return to_tuple(packed.measures.data(), packed.measures.size());
}

bool check_measures(const Overload& overload, const std::vector<int64_t>& indices, size_t stride) {
  bool valid = indices.size() % stride == 0;
  for (size_t i = 0; i < indices.size(); i += stride) valid &= size_t(indices[i]) < overload.measure_count;
  if (!valid) PyErr_SetString(PyExc_ValueError, "no such measure");
  return valid;
}

bool read_bounds(const Overload& overload, PyObject* given, Bounds& bounds) {
  std::vector<int64_t> flat;
  if (!from_sequence(given, flat) || !check_measures(overload, flat, 3)) return false;
  for (size_t i = 0; i < flat.size(); i += 3) bounds.push_back({size_t(flat[i]), flat[i + 1], flat[i + 2]});
  return true;
}

// From a Contender of overload.py.
bool read_variant(const Overload& overload, PyObject* given, Variant& variant) {
  unsigned long long function;
  PyObject* bounds;
  unsigned *g = variant.own.grid, *b = variant.own.block;
  Owned fields(PySequence_Tuple(given));
  if (!fields || !PyArg_ParseTuple(fields.get(), "KO(III)(III)I", &function, &bounds, g, g + 1, g + 2, b, b + 1, b + 2,
                                   &variant.own.shared_bytes))
    return false;
  variant.own.function = (void*)function;
  if (auto maps = overload.tensor_maps.find((void*)function); maps != overload.tensor_maps.end())
    variant.own.tensor_maps = &maps->second;
  return read_bounds(overload, bounds, variant.bounds);
}

std::vector<Variant>::iterator find_variant(Overload& overload, void* function) {
  return std::find_if(overload.variants.begin(), overload.variants.end(),
                      [&](const Variant& variant) { return variant.own.function == function; });
}

PyObject* install(PyObject* self, PyObject* call) {
  Overload& overload = Self::of(self);
  PyObject* given;
  int hot, watched;
  Variant variant;
  if (!PyArg_ParseTuple(call, "Opp", &given, &hot, &watched) || !read_variant(overload, given, variant)) return nullptr;
  variant.hot = hot, variant.watched = watched, variant.last_used = ++overload.choices;
  auto& variants = overload.variants;
  auto same = find_variant(overload, variant.own.function);
  if (same != variants.end()) *same = std::move(variant);
  else variants.insert(hot ? variants.begin() : variants.end(), std::move(variant));
  overload.choice.is_valid = false;
  if (hot) overload.heat.cool();
  Py_RETURN_NONE;
}

PyObject* withdraw(PyObject* self, PyObject* handle) {
  Overload& overload = Self::of(self);
  auto found = find_variant(overload, PyLong_AsVoidPtr(handle));
  if (PyErr_Occurred()) return nullptr;
  if (found != overload.variants.end()) overload.variants.erase(found);
  overload.choice.is_valid = false;
  Py_RETURN_NONE;
}

PyObject* last_used(PyObject* self, PyObject* handle) {
  Overload& overload = Self::of(self);
  auto found = find_variant(overload, PyLong_AsVoidPtr(handle));
  if (PyErr_Occurred()) return nullptr;
  return PyLong_FromUnsignedLongLong(found == overload.variants.end() ? 0 : found->last_used);
}

PyObject* give_tensor_maps(PyObject* self, PyObject* call) {
  unsigned long long function;
  PyObject* rows;
  TensorMaps maps;
  if (!PyArg_ParseTuple(call, "KO!", &function, &PyTuple_Type, &rows) || !maps.read(rows, Self::of(self).parameter_bytes))
    return nullptr;
  Self::of(self).tensor_maps.emplace((void*)function, std::move(maps));
  Py_RETURN_NONE;
}

PyObject* last_measures(PyObject* self, PyObject*) {
  const std::vector<int64_t> measures = Self::of(self).choice.measures;
  return to_tuple(measures.data(), measures.size());
}

PyObject* start_trial(PyObject* self, PyObject* call) {
  Overload& overload = Self::of(self);
  long long number, delay, most_ahead;
  PyObject *bounds, *order;
  auto trial = std::make_shared<Trial>();
  if (!PyArg_ParseTuple(call, "LOO!LL", &number, &bounds, &PyTuple_Type, &order, &delay, &most_ahead) ||
      !read_bounds(overload, bounds, trial->bounds))
    return nullptr;
  trial->number = number, trial->delay = delay, trial->most_ahead = most_ahead;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(order); i++)
    if (!read_variant(overload, PyTuple_GET_ITEM(order, i), trial->runs.emplace_back().variant)) return nullptr;
  overload.trials.insert(overload.trials.begin(), std::move(trial));
  overload.choice.is_valid = false;
  Py_RETURN_NONE;
}

PyObject* cancel_trial(PyObject* self, PyObject* given) {
  auto& trials = Self::of(self).trials;
  long long number = PyLong_AsLongLong(given);
  if (PyErr_Occurred()) return nullptr;
  trials.erase(std::remove_if(trials.begin(), trials.end(), [&](auto& t) { return t->number == number; }), trials.end());
  Self::of(self).choice.is_valid = false;
  Py_RETURN_NONE;
}

PyObject* watch_size(PyObject* self, PyObject* given) {
  double size = PyFloat_AsDouble(given);
  if (PyErr_Occurred()) return nullptr;
  if (!(size >= 0)) return PyErr_Format(PyExc_ValueError, "a size cannot be %R", given);
  Self::of(self).large_size = size;
  Self::of(self).choice.is_valid = false;
  Py_RETURN_NONE;
}

PyObject* watch(PyObject* self, PyObject* call) {
  PyObject* measures;
  double seconds;
  std::vector<int64_t> indices;
  if (!PyArg_ParseTuple(call, "Od", &measures, &seconds) || !from_sequence(measures, indices) ||
      !check_measures(Self::of(self), indices, 1))
    return nullptr;
  Self::of(self).choice.is_valid = false;
  Self::of(self).heat.watch(std::move(indices), seconds);
  Self::of(self).heat.cool();
  Py_RETURN_NONE;
}

int init(PyObject* self, PyObject* args, PyObject*) {
  Overload& overload = Self::of(self);
  PyObject* flat_parameters;
  int cooperative;
  std::vector<int64_t> flat;
  if (!PyArg_ParseTuple(args, "Opi", &flat_parameters, &cooperative, &overload.device) ||
      !from_sequence(flat_parameters, flat))
    return -1;
  bool valid = flat.size() % 4 == 0 && overload.parameters.empty();
  for (size_t i = 0; valid && i < flat.size(); i += 4) {
    Parameter parameter{Kind(flat[i]), size_t(flat[i + 1]), size_t(flat[i + 2]), bool(flat[i + 3]), overload.measure_count};
    parameter.only_lent = flat[i + 3] == 2;
    bool array = parameter.kind == Kind::Array;
    valid = size_t(flat[i]) <= size_t(Kind::Array) && parameter.offset >= overload.parameter_bytes &&
            parameter.offset < MAX_PARAMETER_BYTES &&
            (array ? parameter.rank <= 64 && parameter.offset % 8 == 0 : !parameter.rank && !parameter.written);
    if (!valid) break;
    overload.parameter_bytes = parameter.offset + size_of(parameter.kind) * (1 + 2 * parameter.rank);
    overload.measure_count += array ? SHAPE + 2 * parameter.rank : 1;
    overload.parameters.push_back(parameter);
  }
  overload.cooperative = cooperative;
  return valid ? 0 : (PyErr_SetString(PyExc_ValueError, "malformed kernel parameters"), -1);
}

PyMethodDef methods[] = {
    {"try_launch", launch_method, METH_VARARGS, "Launch the first variant that admits the arguments, if any."},
    {"is_captured", capturing_method, METH_VARARGS, "The stream whose CUDA graph this launch would go into, or 0."},
    {"_measure", measure_method, METH_VARARGS, "The measures of a launch."},
    {"_captured_writes", no_captured_writes, METH_NOARGS, "The bounds of what it writes besides its arguments."},
    {"_install", install, METH_VARARGS, "Add a function with its bounds, or replace its bounds."},
    {"_withdraw", withdraw, METH_O, "Remove the variant of a function, if there is one."},
    {"_last_used", last_used, METH_O, "A number that is greater for a function that was used or added later."},
    {"_give_tensor_maps", give_tensor_maps, METH_VARARGS, "Pass these tensor maps to every launch of a function."},
    {"_last_measures", last_measures, METH_NOARGS, "The measures of the latest launch; empty before the first."},
    {"_start_trial", start_trial, METH_VARARGS, "Time variants on the next launches, then call `_trial_ended`."},
    {"_cancel_trial", cancel_trial, METH_O, "End a trial with no report."},
    {"_watch_size", watch_size, METH_O, "Call `_before_large_launch` for a launch that is larger than this."},
    {"_watch", watch, METH_VARARGS, "Call `_became_hot` when launches alike in these measures have run this long."},
    {},
};

PyType_Slot slots[] = {
    {Py_tp_new, (void*)Self::create},
    {Py_tp_init, (void*)init},
    {Py_tp_dealloc, (void*)Self::destroy},
    {Py_tp_methods, methods},
    {},
};

PyType_Spec spec = {"cuda_dispatch._native.Overload", sizeof(Self), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};

}  // namespace

bool add_overload_type(PyObject* module) { return (overload_type = add_type(module, spec)); }
