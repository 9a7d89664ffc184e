#include "arrays/dtype.h"

#include <algorithm>

namespace {

constexpr size_t MOST_RECENT = 32;

struct Recent {
  PyObject* dtype;
  Dtype traits;
  std::shared_ptr<const FieldNames> names;
};

// NumPy's plain dtypes are singletons, so a few addresses spare nearly every look-up.
// Never destroyed: at exit there may be no Python to let go with.
std::vector<Recent>& recent = *new std::vector<Recent>;

Owned key_of(PyObject* dtype) {
  Owned aligned_struct(PyObject_GetAttrString(dtype, "isalignedstruct"));
  return Owned(aligned_struct ? PyTuple_Pack(2, dtype, aligned_struct.get()) : nullptr);
}

// A dtype to keep for good, and its alignment.
Owned describe(PyObject* dtype, bool has_fields) {
  if (!has_fields) return Owned(Py_BuildValue("ON", dtype, PyObject_GetAttrString(dtype, "alignment")));
  Owned module(PyImport_ImportModule("cuda_dispatch.records"));
  return Owned(module ? PyObject_CallMethod(module.get(), "describe", "(O)", dtype) : nullptr);
}

// Gives the entry of `known` for a dtype, which it may have under a copy's key already.
PyObject* enter(PyObject* known, PyObject* dtype, bool has_fields) {
  PyObject *frozen, *alignment;
  Owned description = describe(dtype, has_fields);
  if (!description || !PyArg_ParseTuple(description.get(), "OO", &frozen, &alignment)) return nullptr;
  Owned key = key_of(frozen);
  Owned itemsize(key ? PyObject_GetAttrString(dtype, "itemsize") : nullptr);
  if (!itemsize) return nullptr;
  Owned entry(Py_BuildValue("nOOO", PyDict_Size(known) + 1, itemsize.get(), alignment, frozen));
  return entry ? PyDict_SetDefault(known, key.get(), entry.get()) : nullptr;
}

bool look_up(PyObject* dtype, Recent& out) {
  static PyObject* known = PyDict_New();
  FieldNames names;
  Owned key = key_of(dtype);
  if (!key || !names.add(dtype)) return false;
  PyObject* entry = PyDict_GetItemWithError(known, key.get());
  if (!entry && (PyErr_Occurred() || !(entry = enter(known, dtype, !names.is_empty())))) return false;
  if (!names.is_empty()) out.names = std::make_shared<FieldNames>(std::move(names));
  Dtype& traits = out.traits;
  return PyArg_ParseTuple(entry, "LLLO", &traits.token, &traits.itemsize, &traits.alignment, &traits.frozen);
}

bool read_anew(PyObject* dtype, Dtype& out, std::shared_ptr<const FieldNames>* names) {
  Recent found{dtype};
  if (!look_up(dtype, found)) return false;
  out = found.traits;
  if (names) *names = found.names;
  auto stale = std::find_if(recent.begin(), recent.end(), [&](const Recent& each) { return each.dtype == dtype; });
  if (stale != recent.end()) {
    std::swap(*stale, found);
  } else if (recent.size() < MOST_RECENT) {
    Py_INCREF(dtype);
    recent.push_back(std::move(found));
  }
  return true;
}

}  // namespace

bool FieldNames::add(PyObject* dtype) {
  Owned record(PyObject_GetAttrString(dtype, "base"));  // the items, if it is a subarray
  Owned names(record ? PyObject_GetAttrString(record.get(), "names") : nullptr);
  if (!names) return false;
  if (names.get() == Py_None) return true;
  // Reading the attribute would slow every launch, so this finds the word of the object that holds it.
  auto* words = reinterpret_cast<PyObject* const*>(record.get());
  auto* end = words + Py_TYPE(record.get())->tp_basicsize / sizeof(PyObject*);
  auto* slot = std::find(words, end, names.get());
  if (slot == end) return PyErr_Format(PyExc_TypeError, "cannot follow the field names of %R", dtype), false;
  records_.push_back({share(record.get()), share(names.get()), slot});
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(names.get()); i++) {
    Owned field(PyObject_GetItem(record.get(), PyTuple_GET_ITEM(names.get(), i)));
    if (!field || !add(field.get())) return false;
  }
  return true;
}

bool read_dtype(PyObject* dtype, Dtype& out, std::shared_ptr<const FieldNames>* names) {
  for (const Recent& each : recent) {
    if (each.dtype != dtype) continue;
    if (each.names && !each.names->are_current()) break;
    if (each.names && names) *names = each.names;
    out = each.traits;
    return true;
  }
  return read_anew(dtype, out, names);
}
