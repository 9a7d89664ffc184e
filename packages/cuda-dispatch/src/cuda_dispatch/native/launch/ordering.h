// Chooses the stream of a launch, and orders it with the streams that its arrays belong to.
#pragma once
#include "launch/arguments.h"
#include "launch/launcher.h"

class Ordering {
 public:
  Ordering(const Configuration& launch, const Arguments& arguments);

  void* stream;
  bool capturing = false;

  // These need no GIL, and return the driver's code.
  int before_launch() const { return others_.size() ? join(true) : 0; }
  int after_launch() const { return others_.size() ? join(false) : 0; }

  // Holds other libraries' arrays until the launch is done, where their allocator could reuse them sooner.
  bool retain_owners(const Arguments& arguments) const;

 private:
  void consider_foreign_arrays(const Configuration& launch, const Arguments& arguments);
  void order_with(void* other, const Configuration& launch);
  int join(bool before) const;
  SmallVector<void*, 4> others_;
  bool retains_ = false;
};

// Lets go of the arrays whose launches are done.
PyObject* release_finished(PyObject*, PyObject*);
