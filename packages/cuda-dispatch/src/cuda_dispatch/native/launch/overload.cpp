#include "launch/overload.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "arrays/writes.h"
#include "driver.h"
#include "launch/heat.h"
#include "launch/ordering.h"
#include "launch/trial.h"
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
  bool only_lent = false;  // written, if at all, by foreign code
};

// What launches with some measures do. Most launches repeat the measures of the one before, and so this.
struct Choice {
  bool is_valid = false;
  std::vector<int64_t> measures;
  Target target;
  Heat::Shape* shape = nullptr;
  std::shared_ptr<Trial> trial;
};

struct Overload {
  std::vector<Parameter> parameters;
  size_t parameter_bytes = 0, measure_count = CONFIGURATION_MEASURES;
  bool cooperative = false;
  unsigned reserved_shared_bytes = 0;  // dynamic shared memory that the compiler uses, beside the launch's
  int device = 0;
  std::vector<Variant> variants;
  std::map<void*, TensorMaps> tensor_maps;  // by function; never changed or removed, since launches point to them
  std::vector<std::shared_ptr<Trial>> trials;
  Heat heat;
  double large_size = INFINITY;  // a launch of this size is shown to Python before it runs
  uint64_t choices = 0;
  Choice choice;
  // The first byte and the end of each captured array that it may write. Not asked for until a tape cares.
  std::optional<std::vector<int64_t>> captured_writes;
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
  measures[ALIGNMENT] = 1 << lowest_bit(array.pointer | 16);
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

// Takes either the address of each parameter, or `extra` with all their bytes.
int call_with(const Overload& overload, const Target& target, const Configuration& launch, void* stream,
              void** pointers, void** extra) {
  void* function = target.function;
  const unsigned *g = target.grid, *b = target.block;
  unsigned shared_bytes = launch.shared_bytes + overload.reserved_shared_bytes + target.shared_bytes;
  if (const int64_t* c = launch.cluster; c[0] * c[1] * c[2] > 1) {
    ClusterLaunch::Attribute shape{CLUSTER_DIMENSION, 0, {unsigned(c[0]), unsigned(c[1]), unsigned(c[2])}};
    ClusterLaunch clustered{{}, {}, shared_bytes, stream, &shape, 1};
    std::copy_n(g, 3, clustered.grid), std::copy_n(b, 3, clustered.block);
    return driver.cuLaunchKernelEx(&clustered, function, pointers, extra);
  }
  if (overload.cooperative && driver.is_gpu())
    return driver.cuLaunchCooperativeKernel(function, g[0], g[1], g[2], b[0], b[1], b[2], shared_bytes, stream, pointers);
  return driver.cuLaunchKernel(function, g[0], g[1], g[2], b[0], b[1], b[2], shared_bytes, stream, pointers, extra);
}

// A cooperative launch has no `extra`, and only the driver knows where tensor maps lie among the parameters.
int call_by_pointers(const Overload& overload, const Target& target, const Configuration& launch, void* stream,
                     char* bytes) {
  SmallVector<void*, 64> pointers;
  for (const Parameter& parameter : overload.parameters) {
    bool complex = parameter.kind == Kind::C64 || parameter.kind == Kind::C128;
    size_t pieces = complex ? 2 : 1 + 2 * parameter.rank, width = size_of(parameter.kind) / (complex ? 2 : 1);
    for (size_t piece = 0; piece < pieces; piece++) pointers.push(bytes + parameter.offset + piece * width);
  }
  TensorMaps::Encoded maps;
  if (target.tensor_maps) {
    if (int code = target.tensor_maps->encode(bytes, maps)) return code;
    pointers.push(&maps);
  }
  return call_with(overload, target, launch, stream, pointers.data(), nullptr);
}

// Needs no GIL: an overload's parameters never change.
int call_driver(const Overload& overload, const Target& target, const Configuration& launch, void* stream, char* bytes) {
  if (target.tensor_maps || (overload.cooperative && driver.is_gpu()))
    return call_by_pointers(overload, target, launch, stream, bytes);
  size_t size = overload.parameter_bytes;
  void* extra[] = {PARAMETER_BUFFER, bytes, PARAMETER_BUFFER_SIZE, &size, nullptr};
  return call_with(overload, target, launch, stream, nullptr, size ? extra : nullptr);
}

bool report_hot(PyObject* self, const Heat::Shape& shape) {
  Owned low(to_tuple(shape.low.data(), shape.low.size())), high(to_tuple(shape.high.data(), shape.high.size()));
  return low && high && Owned(PyObject_CallMethod(self, "_became_hot", "OO", low.get(), high.get()));
}

bool report_times(PyObject* self, const std::shared_ptr<Trial>& trial) {
  Overload& overload = Self::of(self);
  auto found = std::find(overload.trials.begin(), overload.trials.end(), trial);
  if (found == overload.trials.end()) return true;  // it was cancelled, or another thread has reported it
  overload.trials.erase(found);
  overload.choice.is_valid = false;
  Owned times(PyList_New(0));
  for (const Trial::Run& run : trial->runs) {
    Owned seconds(times ? PyFloat_FromDouble(*run.seconds) : nullptr);
    if (!seconds || PyList_Append(times.get(), seconds.get())) return false;
  }
  return times && Owned(PyObject_CallMethod(self, "_trial_ended", "LO", (long long)trial->number, times.get()));
}

bool announce_captured_writes(PyObject* self, void* stream) {
  auto& known = Self::of(self).captured_writes;
  if (!known) {
    Owned given(PyObject_CallMethod(self, "_captured_writes", nullptr));
    std::vector<int64_t> bounds;
    if (!given || !from_sequence(given.get(), bounds)) return false;
    if (!known) known = std::move(bounds);  // another thread may be reading it by now
  }
  for (size_t i = 0; i + 1 < known->size(); i += 2)
    if (!Writes::tell_watchers((*known)[i], (*known)[i + 1], stream)) return false;
  return true;
}

PyObject* no_captured_writes(PyObject*, PyObject*) { return PyTuple_New(0); }

// Threads times the bytes of the arrays: it grows with the work of almost any kernel.
double size_of_launch(const Overload& overload, const int64_t* measures) {
  double bytes = 0;
  for (const Parameter& parameter : overload.parameters)
    if (parameter.kind == Kind::Array) bytes += measures[parameter.first_measure + SPAN];
  return bytes * measures[6] * measures[7] * measures[8];
}

// Sets `overload.choice`. Launched means that there is one.
Outcome choose(PyObject* self, const Configuration& configuration, const int64_t* measures) {
  Overload& overload = Self::of(self);
  auto variant = std::find_if(overload.variants.begin(), overload.variants.end(),
                              [&](const Variant& candidate) { return admits(candidate.bounds, measures); });
  if (variant == overload.variants.end()) return Outcome::NoVariant;
  if (double size = variant->hot ? 0 : size_of_launch(overload, measures); size > overload.large_size) {
    overload.large_size = 2 * size;
    Owned values(to_tuple(measures, overload.measure_count));
    if (!values || !Owned(PyObject_CallMethod(self, "_before_large_launch", "Od", values.get(), size)))
      return Outcome::Failed;
    return choose(self, configuration, measures);
  }
  auto trial = std::find_if(overload.trials.begin(), overload.trials.end(),
                            [&](const auto& candidate) { return admits(candidate->bounds, measures); });
  Choice& choice = overload.choice;
  choice.is_valid = true;
  choice.measures.assign(measures, measures + overload.measure_count);
  choice.target = variant->target_for(configuration);
  choice.trial = trial == overload.trials.end() ? nullptr : *trial;
  choice.shape = variant->watched && !choice.trial ? overload.heat.shape_of(measures, overload.measure_count) : nullptr;
  variant->last_used = ++overload.choices;
  return Outcome::Launched;
}

// A launch whose variant is chosen. While the GIL is released, other threads may change the overload's choice.
struct Launch {
  PyObject* self;
  const Configuration& configuration;
  const Arguments& arguments;
  const Ordering& ordering;
  Packed& packed;
  const Target target;

  int call(const Target& chosen) const {
    return call_driver(Self::of(self), chosen, configuration, ordering.stream, packed.bytes());
  }

  // `queue` gets the code of the wait for other streams, and gives that of the launch.
  template <typename Queue>
  bool run(Queue queue) const {
    int code = ordering.before_launch();
    // The call blocks while the driver's queue is full, and a stream callback may need the GIL to drain it.
    Py_BEGIN_ALLOW_THREADS
    code = queue(code);
    if (!code) code = ordering.after_launch();
    Py_END_ALLOW_THREADS
    if (code) raise_driver_error(code, Self::of(self).cooperative ? "cuLaunchCooperativeKernel" : "cuLaunchKernel");
    return !code && ordering.retain_owners(arguments);
  }

  bool run_untimed() const {
    return run([&](int code) { return code ? code : call(target); });
  }

  bool run_as_sample(Heat::Shape& shape) const {
    Heat& heat = Self::of(self).heat;
    Stopwatch* watch = heat.sample(shape, ordering.stream);
    auto queue = [&](int code) {
      watch->start(ordering.stream);
      if (!code) code = call(target);
      watch->stop(ordering.stream);
      return code;
    };
    bool launched = watch ? run(queue) : run_untimed();
    return launched && (!heat.became_hot(shape, ordering.stream) || report_hot(self, shape));
  }

  bool run_in_trial(std::shared_ptr<Trial> trial) const {
    Trial::Run* turn = trial->take(packed.measures.data(), ordering.stream);
    auto queue = [&](int code) {
      turn->watch.start(ordering.stream);
      if (!code) {
        code = call(turn->variant.target_for(configuration));
        // A GPU that refuses a launch has run none of it, and the program never asked for this variant.
        turn->refused = code && driver.is_gpu();
        if (turn->refused) code = call(target);
      }
      turn->watch.stop(ordering.stream);
      return code;
    };
    bool launched = turn ? run(queue) : run_untimed();
    return launched && (!trial->has_ended(ordering.stream) || report_times(self, trial));
  }
};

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

// From (function, bounds, grid, block).
bool read_variant(const Overload& overload, PyObject* given, Variant& variant) {
  unsigned long long function;
  PyObject* bounds;
  unsigned *g = variant.own.grid, *b = variant.own.block;
  Owned fields(PySequence_Tuple(given));
  if (!fields || !PyArg_ParseTuple(fields.get(), "KO(III)(III)|I", &function, &bounds, g, g + 1, g + 2, b, b + 1, b + 2,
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

PyObject* reserve_shared(PyObject* self, PyObject* bytes) {
  unsigned long reserved = PyLong_AsUnsignedLong(bytes);
  if (PyErr_Occurred()) return nullptr;
  Self::of(self).reserved_shared_bytes = reserved;
  Py_RETURN_NONE;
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
    {"_reserve_shared", reserve_shared, METH_O, "Add this much dynamic shared memory to every launch."},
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

Outcome launch(PyObject* self, const Configuration& configuration, const Arguments& arguments, bool may_capture) {
  Overload& overload = Self::of(self);
  Packed packed;
  if (!pack(overload, configuration, arguments, packed)) return Outcome::Failed;
  const int64_t* measures = packed.measures.data();
  const Choice& choice = overload.choice;
  if (!choice.is_valid || !std::equal(choice.measures.begin(), choice.measures.end(), measures))
    if (Outcome outcome = choose(self, configuration, measures); outcome != Outcome::Launched) return outcome;

  // Reading a stream's attributes may run Python, so the choice is copied first.
  const Target target = choice.target;
  Heat::Shape* shape = choice.shape;
  std::shared_ptr<Trial> trial = choice.trial;
  Ordering ordering(configuration, arguments);
  if (ordering.capturing && !may_capture) return Outcome::NoVariant;

  Writes writes(ordering.stream);
  for (size_t i = 0; i < arguments.values.size(); i++) {
    if (arguments.values[i].kind != Kind::Array) continue;
    const Parameter& parameter = overload.parameters[i];
    note_use(*arguments.values[i].array, ordering.stream);
    if (parameter.written && !writes.add(*arguments.values[i].array, !parameter.only_lent)) return Outcome::Failed;
  }
  if (!writes.finish()) return Outcome::Failed;
  if (Writes::watch_count && !announce_captured_writes(self, ordering.stream)) return Outcome::Failed;
  const Launch chosen{self, configuration, arguments, ordering, packed, target};
  bool launched;
  if (shape && shape->count() && !ordering.capturing) launched = chosen.run_as_sample(*shape);
  else if (trial && !ordering.capturing) launched = chosen.run_in_trial(std::move(trial));
  else launched = chosen.run_untimed();
  return launched ? Outcome::Launched : Outcome::Failed;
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
