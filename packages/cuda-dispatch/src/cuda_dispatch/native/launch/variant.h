// A loaded function, the launches that it may run, and the grid and block that it runs them with.
#pragma once
#include "launch/launcher.h"
#include "launch/tensor_maps.h"

struct Bound {
  size_t measure;
  int64_t low, high;
};

using Bounds = std::vector<Bound>;

inline bool admits(const Bounds& bounds, const int64_t* measures) {
  for (const Bound& bound : bounds)
    if (measures[bound.measure] < bound.low || measures[bound.measure] > bound.high) return false;
  return true;
}

// What the driver is given.
struct Target {
  void* function;
  unsigned grid[3], block[3];
  unsigned shared_bytes = 0;  // dynamic shared memory that the compiler uses, beside the launch's
  const TensorMaps* tensor_maps = nullptr;  // the overload keeps them
};

struct Variant {
  Target own;  // a size of 0 stands for the launch's
  Bounds bounds;
  bool hot = false;
  bool watched = true;  // whether its launches count towards a shape's heat
  uint64_t last_used = 0;

  Target target_for(const Configuration& launch) const {
    Target target = own;
    for (int axis = 0; axis < 3; axis++) {
      if (!target.grid[axis]) target.grid[axis] = launch.grid[axis];
      if (!target.block[axis]) target.block[axis] = launch.block[axis];
    }
    return target;
  }
};
