#include "launch/overload.h"

#include <algorithm>

#include "arrays/writes.h"
#include "driver.h"
#include "launch/ordering.h"
#include "launch/overload_state.h"
#include "memory/pool.h"

namespace {

using Self = Object<Overload>;

constexpr int CLUSTER_DIMENSION = 4;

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

// Takes either the address of each parameter, or `extra` with all their bytes.
int call_with(const Overload& overload, const Target& target, const Configuration& launch, void* stream,
              void** pointers, void** extra) {
  void* function = target.function;
  const unsigned *g = target.grid, *b = target.block;
  unsigned shared_bytes = launch.shared_bytes + target.shared_bytes;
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

}  // namespace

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
