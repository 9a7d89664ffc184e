#include "launch/overload.h"

#include <algorithm>

#include "driver.h"
#include "launch/heat.h"
#include "launch/ordering.h"
#include "memory/pool.h"

PyTypeObject* overload_type;

namespace {

constexpr size_t CONFIGURATION_MEASURES = 12, MAX_PARAMETER_BYTES = 32764;

constexpr int CLUSTER_DIMENSION = 4;

struct Parameter {
  Kind kind;
  size_t offset, rank;
  bool written;
  size_t first_measure;
};

struct Bound {
  size_t measure;
  int64_t low, high;
};

struct Variant {
  void* function;
  bool hot;
  int64_t grid_x;  // if not zero, replaces the launch's, for code that merges blocks
  std::vector<Bound> bounds;

  bool admits(const int64_t* measures) const {
    for (const Bound& bound : bounds)
      if (measures[bound.measure] < bound.low || measures[bound.measure] > bound.high) return false;
    return true;
  }
};

struct Overload {
  std::vector<Parameter> parameters;
  size_t parameter_bytes = 0, measure_count = CONFIGURATION_MEASURES;
  bool cooperative = false;
  int device = 0;
  std::vector<Variant> variants;
  Heat heat;
  // Most launches repeat the measures of the one before, and so its variant and its shape.
  std::vector<int64_t> last_measures;
  const Variant* last_variant = nullptr;
  Heat::Shape* last_shape = nullptr;
};

using Self = Object<Overload>;

// The kernel's parameter buffer, and the numbers that facts are about, in the order of overload.py.
struct Packed {
  SmallVector<uint64_t, 128> words;
  SmallVector<int64_t, 128> measures;
  char* bytes() { return reinterpret_cast<char*>(words.data()); }
};

enum ArrayMeasure { ALIGNMENT, OVERLAPS, SPAN, SHAPE };

void pack_array(const Array& array, char* bytes, int64_t* measures) {
  size_t rank = array.shape.size();
  int64_t* words = reinterpret_cast<int64_t*>(bytes);
  words[0] = array.pointer;
  measures[ALIGNMENT] = 1 << __builtin_ctzll(array.pointer | 16);
  measures[OVERLAPS] = 0;
  measures[SPAN] = std::min<uint64_t>(array.end_byte - array.first_byte, INT64_MAX);
  for (size_t axis = 0; axis < rank; axis++) {
    words[1 + axis] = measures[SHAPE + axis] = array.shape[axis];
    words[1 + rank + axis] = measures[SHAPE + rank + axis] = array.strides[axis];
  }
}

void mark_overlaps(const Overload& overload, const Arguments& arguments, int64_t* measures) {
  const auto& parameters = overload.parameters;
  for (size_t i = 0; i < parameters.size(); i++) {
    if (!parameters[i].written) continue;
    const Array& written = *arguments.values[i].array;
    for (size_t j = 0; j < parameters.size(); j++) {
      if (j == i || parameters[j].kind != Kind::Array) continue;
      const Array& other = *arguments.values[j].array;
      if (written.size && other.size && written.first_byte < other.end_byte && other.first_byte < written.end_byte)
        measures[parameters[i].first_measure + OVERLAPS] = measures[parameters[j].first_measure + OVERLAPS] = 1;
    }
  }
}

bool pack(const Overload& overload, const Configuration& launch, const Arguments& arguments, Packed& packed) {
  packed.words.grow(overload.parameter_bytes / 8 + 1);
  int64_t* measures = packed.measures.grow(overload.measure_count);
  for (int axis = 0; axis < 3; axis++) {
    measures[axis] = launch.grid[axis];
    measures[3 + axis] = launch.block[axis];
    measures[6 + axis] = uint64_t(launch.grid[axis]) * launch.block[axis];
  }
  measures[9] = uint64_t(launch.block[0]) * launch.block[1] * launch.block[2];
  measures[10] = launch.shared_bytes;
  measures[11] = launch.cluster[0] * launch.cluster[1] * launch.cluster[2];
  bool matches = arguments.values.size() == overload.parameters.size();
  for (size_t i = 0; matches && i < overload.parameters.size(); i++) {
    const Parameter& parameter = overload.parameters[i];
    const Value& value = arguments.values[i];
    char* destination = packed.bytes() + parameter.offset;
    if (parameter.kind != Kind::Array) {
      if ((matches = value.kind != Kind::Array))
        measures[parameter.first_measure] = write_scalar(value, parameter.kind, destination);
    } else if ((matches = value.kind == Kind::Array && value.array->shape.size() == parameter.rank)) {
      pack_array(*value.array, destination, measures + parameter.first_measure);
    }
  }
  if (!matches) return PyErr_SetString(PyExc_TypeError, "the arguments do not fit the kernel's parameters"), false;
  mark_overlaps(overload, arguments, measures);
  return true;
}

// Needs no GIL: an overload's parameters never change.
int call_driver(const Overload& overload, void* function, const Configuration& launch, int64_t grid_x, void* stream,
                char* bytes) {
  const int64_t g[] = {grid_x, launch.grid[1], launch.grid[2]}, *b = launch.block;
  size_t size = overload.parameter_bytes;
  void* extra[] = {PARAMETER_BUFFER, bytes, PARAMETER_BUFFER_SIZE, &size, nullptr};
  if (const int64_t* c = launch.cluster; c[0] * c[1] * c[2] > 1) {
    ClusterLaunch::Attribute shape{CLUSTER_DIMENSION, 0, {unsigned(c[0]), unsigned(c[1]), unsigned(c[2])}};
    ClusterLaunch clustered{{}, {}, unsigned(launch.shared_bytes), stream, &shape, 1};
    std::copy_n(g, 3, clustered.grid), std::copy_n(b, 3, clustered.block);
    return driver.cuLaunchKernelEx(&clustered, function, nullptr, size ? extra : nullptr);
  }
  if (!overload.cooperative || !driver.is_gpu())
    return driver.cuLaunchKernel(function, g[0], g[1], g[2], b[0], b[1], b[2], launch.shared_bytes, stream,
                                 nullptr, size ? extra : nullptr);
  SmallVector<void*, 64> pointers;
  for (const Parameter& parameter : overload.parameters) {
    bool complex = parameter.kind == Kind::C64 || parameter.kind == Kind::C128;
    size_t pieces = complex ? 2 : 1 + 2 * parameter.rank, width = size_of(parameter.kind) / (complex ? 2 : 1);
    for (size_t piece = 0; piece < pieces; piece++) pointers.push(bytes + parameter.offset + piece * width);
  }
  return driver.cuLaunchCooperativeKernel(function, g[0], g[1], g[2], b[0], b[1], b[2], launch.shared_bytes,
                                          stream, pointers.data());
}

bool report_hot(PyObject* self, const Heat::Shape& shape) {
  Owned low(to_tuple(shape.low.data(), shape.low.size())), high(to_tuple(shape.high.data(), shape.high.size()));
  return low && high && Owned(PyObject_CallMethod(self, "_became_hot", "OO", low.get(), high.get()));
}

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

PyObject* install(PyObject* self, PyObject* call) {
  Overload& overload = Self::of(self);
  unsigned long long function;
  PyObject* flat_bounds;
  int hot, grid_x;
  std::vector<int64_t> flat;
  if (!PyArg_ParseTuple(call, "KOpi", &function, &flat_bounds, &hot, &grid_x) || !from_sequence(flat_bounds, flat) ||
      !check_measures(overload, flat, 3))
    return nullptr;
  Variant variant{(void*)function, bool(hot), grid_x};
  for (size_t i = 0; i < flat.size(); i += 3) variant.bounds.push_back({size_t(flat[i]), flat[i + 1], flat[i + 2]});
  auto& variants = overload.variants;
  auto same = std::find_if(variants.begin(), variants.end(), [&](auto& v) { return v.function == variant.function; });
  if (same != variants.end()) *same = std::move(variant);
  else variants.insert(hot ? variants.begin() : variants.end(), std::move(variant));
  overload.last_variant = nullptr;
  if (hot) overload.heat.cool();
  Py_RETURN_NONE;
}

PyObject* watch(PyObject* self, PyObject* call) {
  PyObject* measures;
  double seconds;
  std::vector<int64_t> indices;
  if (!PyArg_ParseTuple(call, "Od", &measures, &seconds) || !from_sequence(measures, indices) ||
      !check_measures(Self::of(self), indices, 1))
    return nullptr;
  Self::of(self).last_variant = nullptr;
  Self::of(self).heat.watch(std::move(indices), seconds);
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
    {"_install", install, METH_VARARGS, "Add a function with its bounds, or replace its bounds."},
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

Outcome launch(PyObject* self, const Configuration& configuration, const Arguments& arguments, bool may_capture) {
  Overload& overload = Self::of(self);
  Packed packed;
  if (!pack(overload, configuration, arguments, packed)) return Outcome::Failed;
  const int64_t* measures = packed.measures.data();
  if (!overload.last_variant || !std::equal(overload.last_measures.begin(), overload.last_measures.end(), measures)) {
    auto found = std::find_if(overload.variants.begin(), overload.variants.end(),
                              [&](const Variant& candidate) { return candidate.admits(measures); });
    if (found == overload.variants.end()) return Outcome::NoVariant;
    overload.last_measures.assign(measures, measures + overload.measure_count);
    overload.last_variant = &*found;
    overload.last_shape = found->hot ? nullptr : overload.heat.shape_of(measures, overload.measure_count);
  }
  const Variant* variant = overload.last_variant;
  Heat::Shape* shape = overload.last_shape;

  Ordering ordering(configuration, arguments);
  if (ordering.capturing && !may_capture) return Outcome::NoVariant;

  void *function = variant->function, *stream = ordering.stream;
  int64_t grid_x = variant->grid_x ? variant->grid_x : configuration.grid[0];
  // From here on other threads may run, and move the variants.
  for (size_t i = 0; i < arguments.values.size(); i++)
    if (arguments.values[i].kind == Kind::Array) note_use(*arguments.values[i].array, stream);
  if (shape) shape->launches++;
  int code = ordering.before_launch();
  bool timed = shape && !code && overload.heat.start_timing(*shape, stream);
  // The call blocks while the driver's queue is full, and a stream callback may need the GIL to drain it.
  Py_BEGIN_ALLOW_THREADS
  if (!code) code = call_driver(overload, function, configuration, grid_x, stream, packed.bytes());
  if (timed) overload.heat.stop_timing(stream);
  if (!code) code = ordering.after_launch();
  Py_END_ALLOW_THREADS
  if (code) {
    raise_driver_error(code, overload.cooperative ? "cuLaunchCooperativeKernel" : "cuLaunchKernel");
    return Outcome::Failed;
  }
  if (!ordering.retain_owners(arguments)) return Outcome::Failed;
  return shape && overload.heat.became_hot(*shape) && !report_hot(self, *shape) ? Outcome::Failed : Outcome::Launched;
}

bool are_on_its_device(PyObject* self, const Arguments& arguments) {
  for (size_t i = 0; i < arguments.values.size(); i++) {
    const Value& value = arguments.values[i];
    if (value.kind != Kind::Array) continue;
    if (value.array->device != Self::of(self).device && value.array->device != EVERY_DEVICE) return false;
  }
  return true;
}

bool add_overload_type(PyObject* module) { return (overload_type = add_type(module, spec)); }
