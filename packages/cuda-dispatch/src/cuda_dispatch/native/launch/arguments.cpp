#include "launch/arguments.h"

#include <cmath>
#include <limits>

namespace {

constexpr int MAX_TUPLE_DEPTH = 16;
// Above every Kind, and below every array's key. A NumPy scalar's key is its Kind with NUMPY_KEY set.
constexpr uint64_t NUMPY_KEY = 0x10, NONE_KEY = 0x20, TUPLE_KEY = 0x21, IDENTITY_KEY = 0x22;

std::forward_list<Array> spare_descriptions;  // reused, so that reading a foreign array allocates nothing

PyTypeObject* last_array_class;  // a subclass of Array, which saves a search of its bases

struct NumpyScalar {
  const char* name;
  Kind kind;
  PyObject* type;
};

NumpyScalar numpy_scalars[] = {
    {"float32", Kind::F32}, {"int32", Kind::I32},     {"int64", Kind::I64},       {"float64", Kind::F64},
    {"uint32", Kind::U32},  {"uint64", Kind::U64},    {"bool_", Kind::Bool},      {"int8", Kind::I8},
    {"int16", Kind::I16},   {"uint8", Kind::U8},      {"uint16", Kind::U16},      {"longlong", Kind::I64},
    {"float16", Kind::F16}, {"complex64", Kind::C64}, {"complex128", Kind::C128}, {"ulonglong", Kind::U64},
#ifdef _WIN32  // where it is `long` that has a twin of 32 bits
    {"intc", Kind::I32},    {"uintc", Kind::U32},     {"long", Kind::I32},        {"ulong", Kind::U32},
#endif
};

template <typename T>
T load(const void* source, size_t index = 0) {
  T item;
  std::memcpy(&item, static_cast<const T*>(source) + index, sizeof item);
  return item;
}

template <typename T>
T store(T item, char* destination) {
  std::memcpy(destination, &item, sizeof item);
  return item;
}

bool read_numpy_scalar(PyObject* scalar, Value& value) {
  Py_buffer view;
  if (PyObject_GetBuffer(scalar, &view, PyBUF_SIMPLE)) return PyErr_Clear(), false;
  const void* bytes = view.buf;
  switch (value.kind) {
    case Kind::I8: value.integer = load<int8_t>(bytes); break;
    case Kind::I16: value.integer = load<int16_t>(bytes); break;
    case Kind::I32: value.integer = load<int32_t>(bytes); break;
    case Kind::Bool:
    case Kind::U8: value.integer = load<uint8_t>(bytes); break;
    case Kind::U16: value.integer = load<uint16_t>(bytes); break;
    case Kind::U32: value.integer = load<uint32_t>(bytes); break;
    case Kind::F16: value.real = PyFloat_Unpack2(static_cast<const char*>(bytes), PY_LITTLE_ENDIAN); break;
    case Kind::C64: value.imag = load<float>(bytes, 1); [[fallthrough]];
    case Kind::F32: value.real = load<float>(bytes); break;
    case Kind::C128: value.imag = load<double>(bytes, 1); [[fallthrough]];
    case Kind::F64: value.real = load<double>(bytes); break;
    default: value.integer = load<int64_t>(bytes);
  }
  PyBuffer_Release(&view);
  return true;
}

inline bool read_int(PyObject* number, Value& value) {
  int overflow;
  value.integer = PyLong_AsLongLongAndOverflow(number, &overflow);
  value.kind = overflow ? Kind::U64 : Kind::I64;
  if (!overflow) return true;
  value.integer = PyLong_AsUnsignedLongLong(number);
  return !PyErr_Occurred() || (PyErr_Clear(), false);
}

// `family` gets NUMPY_KEY for a NumPy scalar: promotion="numpy" tells those from Python's own.
ALWAYS_INLINE bool read_scalar(PyObject* scalar, Value& value, uint64_t& family) {
  value.imag = 0, family = 0;
  if (PyFloat_CheckExact(scalar)) return value.kind = Kind::F64, value.real = PyFloat_AS_DOUBLE(scalar), true;
  if (PyLong_CheckExact(scalar)) return read_int(scalar, value);
  if (PyBool_Check(scalar)) return value.kind = Kind::Bool, value.integer = scalar == Py_True, true;
  if (PyComplex_CheckExact(scalar)) {
    value.real = PyComplex_RealAsDouble(scalar), value.imag = PyComplex_ImagAsDouble(scalar);
    return value.kind = Kind::C128, true;
  }
  family = NUMPY_KEY;
  for (const NumpyScalar& known : numpy_scalars)
    if (known.type == (PyObject*)Py_TYPE(scalar)) return value.kind = known.kind, read_numpy_scalar(scalar, value);
  return false;
}

// Such as a property or a slot. Asking the class for the attribute would run the descriptor.
bool has_data_descriptor(PyTypeObject* type, PyObject* name) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(type->tp_mro); i++) {
    PyObject* members = ((PyTypeObject*)PyTuple_GET_ITEM(type->tp_mro, i))->tp_dict;
    if (PyObject* member = members ? PyDict_GetItem(members, name) : nullptr) return Py_TYPE(member)->tp_descr_set;
  }
  return false;
}

// A float saturates, as it does in a kernel.
template <typename T>
T as_integer(const Value& value) {
  using Limits = std::numeric_limits<T>;
  if (is_integer(value.kind)) return T(value.integer);
  if (std::isnan(value.real)) return 0;
  return value.real <= double(Limits::min()) ? Limits::min() : value.real >= double(Limits::max()) ? Limits::max() : T(value.real);
}

template <typename T>
T as_real(const Value& value) {
  return value.kind == Kind::U64 ? T(uint64_t(value.integer)) : is_integer(value.kind) ? T(value.integer) : T(value.real);
}

void store_half(double real, char* destination) {
  if (PyFloat_Pack2(real, destination, PY_LITTLE_ENDIAN) == 0) return;
  PyErr_Clear();  // too large for a half
  PyFloat_Pack2(std::copysign(INFINITY, real), destination, PY_LITTLE_ENDIAN);
}

}  // namespace

bool load_numpy_scalar_types() {
  Owned numpy(PyImport_ImportModule("numpy"));
  for (NumpyScalar& scalar : numpy_scalars)
    if (!numpy || !(scalar.type = PyObject_GetAttrString(numpy.get(), scalar.name))) return false;
  return true;
}

Recipe make_recipe(PyObject* type, PyObject* how) {
  bool is_plain = PyTuple_CheckExact(how) && ((PyTypeObject*)type)->tp_getattro == PyObject_GenericGetAttr;
  for (Py_ssize_t i = 0; is_plain && i < PyTuple_GET_SIZE(how); i++)
    is_plain = !has_data_descriptor((PyTypeObject*)type, PyTuple_GET_ITEM(how, i));
  return {share(type), share(how), is_plain};
}

Arguments::~Arguments() {
  for (size_t i = 0; i < held_.size(); i++) Py_DECREF(held_[i]);
  if (descriptions_.empty()) return;
  for (Array& array : descriptions_) array.dtype.reset();
  spare_descriptions.splice_after(spare_descriptions.before_begin(), descriptions_);
}

ALWAYS_INLINE bool Arguments::add_array(PyObject* object, const Array& array) {
  Value& value = *values.grow(1);
  value.kind = Kind::Array, value.array = &array, value.object = object;
  key.push(array.type_key);
  if (array.origin == Origin::Own) has_own_arrays = true;
  else foreign.push({object, &array});
  return array.type_key;
}

ALWAYS_INLINE bool Arguments::add_own_array(PyObject* object) {
  Array& array = Object<Array>::of(object);
  bool is_renamed = array.field_names && !array.field_names->are_current();
  if (is_renamed && !follow_renaming(array)) return PyErr_Clear(), false;
  return add_array(object, array);
}

inline bool Arguments::add_identity(PyObject* object) {
  key.push(IDENTITY_KEY), key.push(uintptr_t(object)), named.push(object);
  return true;
}

inline PyObject* Arguments::hold(PyObject* reference) {
  if (reference) held_.push(reference);
  else PyErr_Clear();
  return reference;
}

inline const Recipe* Arguments::recipe_for(PyObject* object) const {
  if (!recipes_) return nullptr;
  for (const Recipe& recipe : *recipes_)
    if (recipe.type.get() == (PyObject*)Py_TYPE(object)) return &recipe;
  return nullptr;
}

bool Arguments::read(PyObject* argument, int depth) {
  if (!PyFloat_CheckExact(argument) && !PyLong_CheckExact(argument)) {
    if (Py_TYPE(argument) == last_array_class) return add_own_array(argument);
    if (const Reader* reader = find_reader(Py_TYPE(argument))) {
      if (spare_descriptions.empty()) spare_descriptions.emplace_front();
      descriptions_.splice_after(descriptions_.before_begin(), spare_descriptions, spare_descriptions.before_begin());
      Array& array = descriptions_.front();
      return read_foreign(*reader, argument, memo_, array) ? add_array(argument, array) : (PyErr_Clear(), false);
    }
    if (const Recipe* recipe = recipe_for(argument)) return read_by_recipe(argument, *recipe, false, depth);
    if (PyObject_TypeCheck(argument, array_type)) {
      Py_XSETREF(last_array_class, (PyTypeObject*)Py_NewRef(Py_TYPE(argument)));
      return add_own_array(argument);
    }
    if (PyTuple_Check(argument))
      return read_tuple(Py_TYPE(argument), PySequence_Fast_ITEMS(argument), PyTuple_GET_SIZE(argument), false, depth);
    if (argument == Py_None || PyUnicode_CheckExact(argument)) return read_static(argument, depth);
  }
  Value value;
  uint64_t family;
  if (!read_scalar(argument, value, family)) return false;
  value.object = argument;
  key.push(uint64_t(value.kind) | family), values.push(value);
  return true;
}

bool Arguments::read_static(PyObject* argument, int depth) {
  if (PyUnicode_CheckExact(argument)) {
    PyObject* interned = Py_NewRef(argument);  // equal strings then have one address
    PyUnicode_InternInPlace(&interned);
    return add_identity(hold(interned));
  }
  if (PyTuple_Check(argument))
    return read_tuple(Py_TYPE(argument), PySequence_Fast_ITEMS(argument), PyTuple_GET_SIZE(argument), true, depth);
  if (argument == Py_None) return key.push(NONE_KEY), true;
  if (const Recipe* recipe = recipe_for(argument)) return read_by_recipe(argument, *recipe, true, depth);
  Value value;
  uint64_t family;
  if (!read_scalar(argument, value, family)) return false;
  uint64_t* words = key.grow(3);
  words[0] = uint64_t(value.kind) | family, words[1] = load<uint64_t>(&value.integer);
  words[2] = load<uint64_t>(&value.imag);
  return true;
}

bool Arguments::read_by_recipe(PyObject* object, const Recipe& recipe, bool is_static, int depth) {
  if (depth >= MAX_TUPLE_DEPTH) return false;
  if (recipe.how.get() == Py_None) return add_identity(object);
  if (recipe.how.get() == Py_False) return is_static && add_identity(object);
  Owned how = share(recipe.how.get());  // reading an attribute may run Python, which may drop the recipe
  if (!PyTuple_CheckExact(how.get())) {
    PyObject* attribute = hold(PyObject_GetAttr(object, how.get()));
    return attribute && add_identity(attribute);
  }
  // `__init__` has put the fields in the dictionary in their order. To go along it costs a third of the look-ups.
  PyObject* dictionary = recipe.is_in_dictionary ? hold(PyObject_GenericGetDict(object, nullptr)) : nullptr;
  add_identity((PyObject*)Py_TYPE(object));
  for (Py_ssize_t i = 0, position = 0; i < PyTuple_GET_SIZE(how.get()); i++) {
    PyObject *name = PyTuple_GET_ITEM(how.get(), i), *next, *field;
    bool is_next = dictionary && PyDict_Next(dictionary, &position, &next, &field) && next == name;
    if (!(field = hold(is_next ? Py_NewRef(field) : PyObject_GetAttr(object, name)))) return false;
    if (is_static ? !read_static(field, depth + 1)
                  : !(Py_TYPE(field) == last_array_class ? add_own_array(field) : read(field, depth + 1)))
      return false;
  }
  return true;
}

bool Arguments::read_tuple(PyTypeObject* type, PyObject* const* items, size_t count, bool is_static, int depth) {
  if (depth >= MAX_TUPLE_DEPTH) return false;
  key.push(TUPLE_KEY), key.push(count), key.push(uintptr_t(type));
  if (type != &PyTuple_Type) named.push((PyObject*)type);
  for (size_t i = 0; i < count; i++)
    if (!(is_static ? read_static(items[i], depth + 1) : read(items[i], depth + 1))) return false;
  return true;
}

size_t size_of(Kind kind) {
  static const uint8_t sizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16, 8};
  return sizes[size_t(kind)];
}

int64_t write_scalar(const Value& value, Kind kind, char* to) {
  switch (kind) {
    case Kind::Bool: return store<uint8_t>(as_real<double>(value) != 0, to);
    case Kind::I8: return store(as_integer<int8_t>(value), to);
    case Kind::I16: return store(as_integer<int16_t>(value), to);
    case Kind::I32: return store(as_integer<int32_t>(value), to);
    case Kind::I64: return store(as_integer<int64_t>(value), to);
    case Kind::U8: return store(as_integer<uint8_t>(value), to);
    case Kind::U16: return store(as_integer<uint16_t>(value), to);
    case Kind::U32: return store(as_integer<uint32_t>(value), to);
    case Kind::U64: return store(as_integer<uint64_t>(value), to);
    case Kind::F16: store_half(as_real<double>(value), to); break;
    case Kind::C64: store(float(value.imag), to + sizeof(float)); [[fallthrough]];
    case Kind::F32: store(as_real<float>(value), to); break;
    case Kind::C128: store(value.imag, to + sizeof(double)); [[fallthrough]];
    default: store(as_real<double>(value), to);
  }
  return 0;
}
