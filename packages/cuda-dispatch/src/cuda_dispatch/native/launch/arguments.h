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
};

struct ForeignArray {
  PyObject* object;
  const Array* array;
};

struct Arguments {
  SmallVector<uint64_t, 48> key;
  SmallVector<Value, 32> values;
  SmallVector<PyObject*, 4> tuple_types;  // named tuples, whose addresses are part of the key
  SmallVector<ForeignArray, 16> foreign;
  bool has_own_arrays = false;

  ~Arguments();

  // Both return false, with no exception set, for what only Python can read.
  bool read(PyObject* argument, int depth = 0);
  bool read_tuple(PyTypeObject* type, PyObject* const* items, size_t count, int depth = 0);

 private:
  bool add_array(PyObject* object, const Array& array);
  std::forward_list<Array> descriptions_;  // of the arrays that readers read
  StreamMemo memo_;
};

size_t size_of(Kind kind);

// Writes a scalar as `kind`, and returns the integer that the kernel will see, if it is one.
int64_t write_scalar(const Value& value, Kind kind, char* destination);

bool load_numpy_scalar_types();
