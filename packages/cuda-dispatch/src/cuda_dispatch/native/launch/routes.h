// The overloads that a dispatcher has launched, by the key of the arguments and the sizes that the code needs.
#pragma once
#include <algorithm>

#include "launch/arguments.h"
#include "launch/launcher.h"

// A number of the launch that is a constant in the overload's code.
struct Size {
  int64_t parameter;  // negative for the block
  int64_t axis;       // negative for an integer argument
  int64_t value;

  bool holds(const Configuration& configuration, const Arguments& arguments) const {
    if (parameter < 0) return size_t(axis) < 3 && configuration.block[axis] == value;
    if (size_t(parameter) >= arguments.values.size()) return false;
    const Value& given = arguments.values[parameter];
    if (axis < 0) return is_integer(given.kind) && given.integer == value;
    return given.kind == Kind::Array && size_t(axis) < given.array->shape.size() && given.array->shape[axis] == value;
  }

  bool operator==(const Size& other) const {
    return parameter == other.parameter && axis == other.axis && value == other.value;
  }
};

struct Route {
  std::vector<uint64_t> key;
  uint64_t hash;
  std::vector<Size> sizes;
  Owned overload;
  bool needs_python;
  std::vector<Owned> named;  // the objects whose addresses are in the key

  bool has_key_of(const Arguments& arguments) const {
    const uint64_t* given = arguments.key.data();
    return std::equal(key.begin(), key.end(), given, given + arguments.key.size());
  }

  bool admits(const Configuration& configuration, const Arguments& arguments) const {
    for (const Size& size : sizes)
      if (!size.holds(configuration, arguments)) return false;
    return has_key_of(arguments);
  }
};

class Routes {
 public:
  // Most launches take the route of the one before.
  const Route* find(const Configuration& configuration, const Arguments& arguments) {
    return last_ && last_->admits(configuration, arguments) ? last_ : search(configuration, arguments);
  }

  void add(const Arguments& arguments, std::vector<Size> sizes, PyObject* overload, bool needs_python);
  void clear();
  int traverse(visitproc visit, void* arg) const;

 private:
  const Route* search(const Configuration& configuration, const Arguments& arguments);
  std::vector<Route> routes_;
  const Route* last_ = nullptr;
};
