// One signature of a kernel in one context: packs arguments, measures them, and picks a variant.
#pragma once
#include "launch/arguments.h"
#include "launch/launcher.h"

enum class Outcome { Launched, NoVariant, Failed };

extern PyTypeObject* overload_type;
// A launch into a graph is left to Python, which keeps what it uses alive, unless `may_capture`.
Outcome launch(PyObject* overload, const Configuration& configuration, const Arguments& arguments, bool may_capture);
bool are_on_its_device(PyObject* overload, const Arguments& arguments);
bool add_overload_type(PyObject* module);
