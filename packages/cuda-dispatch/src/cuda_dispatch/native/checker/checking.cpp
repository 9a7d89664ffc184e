#include "checker/checking.h"

#include <new>
#include <utility>
#include <vector>

#include "checker/checker.h"

static PyObject* to_python(const Fault& fault) {
  std::vector<int64_t> parties;
  for (const Access& each : fault.parties)
    parties.insert(parties.end(), {int64_t(each.event), int64_t(each.thread), each.block, each.place});
  return Py_BuildValue("sNKN", fault.kind, to_tuple(parties.data(), parties.size()), (unsigned long long)fault.address,
                       to_tuple(fault.details.data(), fault.details.size()));
}

PyObject* run_checked(PyObject*, PyObject* call) try {
  PyObject *launch, *flat_ranges;
  int serial;
  std::vector<int64_t> flat;
  if (!PyArg_ParseTuple(call, "OOp", &launch, &flat_ranges, &serial) || !from_sequence(flat_ranges, flat))
    return nullptr;
  std::vector<std::pair<uintptr_t, uintptr_t>> written;
  for (size_t i = 0; i + 1 < flat.size(); i += 2) written.emplace_back(flat[i], flat[i + 1]);
  Checker checker(std::move(written), serial);
  next_checker = &checker;
  Owned result(PyObject_CallNoArgs(launch));
  next_checker = nullptr;
  return !result ? nullptr : checker.fault ? to_python(*checker.fault) : Py_NewRef(Py_None);
} catch (const std::bad_alloc&) {
  return PyErr_NoMemory();
}
