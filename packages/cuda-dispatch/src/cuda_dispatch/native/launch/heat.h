// Estimates the device time that launches of one shape have used, by timing a few of them.
#pragma once
#include "python.h"

#include <array>

#include "launch/stopwatch.h"

class Heat {
 public:
  struct Shape {
    uint64_t hash = 0, launches = 0, next_sample = 0, last_seen = 0;
    uint64_t counted = 0;  // the launches that `seconds` covers
    double seconds = 0, seconds_each = 0;
    double patience = 0;  // the seconds for which its launches may still wait for a sample
    bool reported = false;
    std::vector<int64_t> low, high;  // of every measure, over these launches

    // Counts a launch, and says whether a sample is due.
    bool count() { return ++launches >= next_sample; }
  };

  void watch(std::vector<int64_t> measures, double seconds);

  // Widens the shape that these measures have. Null when nothing is watched.
  Shape* shape_of(const int64_t* measures, size_t size);

  // Before a launch that is due: the stopwatch to time it with, or null while an earlier sample is pending.
  Stopwatch* sample(Shape& shape, void* stream);

  // After such a launch. True once for each shape, until `cool`. It may release the GIL.
  bool became_hot(Shape& shape, void* stream);
  void cool();

 private:
  void collect();
  bool is_far_ahead(const Shape& shape) const;

  std::vector<int64_t> watched_;
  double hot_seconds_ = 0;
  std::array<Shape, 16> shapes_;
  uint64_t clock_ = 0, new_shapes_ = 0;
  Stopwatch watch_;
  uint64_t timed_hash_ = 0, timed_launch_ = 0;
};
