// What a launch needs to know of a NumPy dtype.
#pragma once
#include "python.h"

struct Dtype {
  long long token, itemsize, alignment;  // dtypes that are equal share a token, so a type key is one word
  PyObject* frozen;                      // an equal dtype that nobody renames; it lasts as long as the process
};

// The names that a record dtype's fields had when it was read, at every depth. A program can assign new ones.
class FieldNames {
 public:
  bool add(PyObject* dtype);  // raises on failure

  bool is_empty() const { return records_.empty(); }

  bool are_current() const {
    for (const Record& record : records_)
      if (*record.slot != record.names.get()) return false;
    return true;
  }

 private:
  struct Record {
    Owned dtype, names;
    PyObject* const* slot;  // where the dtype keeps its names
  };
  std::vector<Record> records_;
};

// Raises on failure. `names` gets null unless the dtype has fields.
bool read_dtype(PyObject* dtype, Dtype& out, std::shared_ptr<const FieldNames>* names = nullptr);
