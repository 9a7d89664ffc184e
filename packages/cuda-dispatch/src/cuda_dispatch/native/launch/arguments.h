// Reads Python arguments into a key of their types and a flat list of their values.
#pragma once
#include <forward_list>

#include "arrays/foreign.h"

// In the order of KINDS in overload.py.
enum class Kind : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, C64, C128, Array };

inline bool is_integer(Kind kind) { return kind <= Kind::U64; }

struct Value {
  Kind kind;
  union {
    int64_t integer;
    double real;
    const Array* array;
  };
  double imag;
  PyObject* object;  // that it was read from
};

struct ForeignArray {
  PyObject* object;
  const Array* array;
};

// How to read the instances of a class that Python has met in a launch.
struct Recipe {
  Owned type;
  // A tuple: the names of a struct's fields. A string: the attribute whose identity counts. None: its own does.
  // False: the same, but only for a `Static` parameter.
  Owned how;
  bool is_in_dictionary = false;  // the fields are plain attributes, which no descriptor or hook can change
};

Recipe make_recipe(PyObject* type, PyObject* how);

struct Arguments {
  SmallVector<uint64_t, 48> key;
  SmallVector<Value, 32> values;
  SmallVector<PyObject*, 4> named;  // classes, functions and strings, whose addresses are part of the key
  SmallVector<ForeignArray, 16> foreign;
  bool has_own_arrays = false;

  explicit Arguments(const std::vector<Recipe>* recipes = nullptr) : recipes_(recipes) {}
  ~Arguments();

  // These return false, with no exception set, for what only Python can read.
  bool read(PyObject* argument, int depth = 0);
  bool read_static(PyObject* argument, int depth = 0);  // its value goes in the key, and is not passed
  bool read_tuple(PyTypeObject* type, PyObject* const* items, size_t count, bool is_static, int depth = 0);

 private:
  bool add_array(PyObject* object, const Array& array);
  bool add_own_array(PyObject* object);
  bool add_identity(PyObject* object);
  const Recipe* recipe_for(PyObject* object) const;
  bool read_by_recipe(PyObject* object, const Recipe& recipe, bool is_static, int depth);
  PyObject* hold(PyObject* reference);
  const std::vector<Recipe>* recipes_;
  SmallVector<PyObject*, 16> held_;  // another thread may replace a struct's field during the launch
  std::forward_list<Array> descriptions_;  // of the arrays that readers read
  StreamMemo memo_;
};

size_t size_of(Kind kind);

// Writes a scalar as `kind`, and returns the integer that the kernel will see, if it is one.
int64_t write_scalar(const Value& value, Kind kind, char* destination);

bool load_numpy_scalar_types();
