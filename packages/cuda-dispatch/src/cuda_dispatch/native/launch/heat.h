// Estimates the device time that launches of one shape have used, by timing a few of them.
#pragma once
#include <array>
#include <atomic>
#include <chrono>

#include "python.h"

class Heat {
 public:
  struct Shape {
    uint64_t hash = 0, launches = 0, next_sample = 0, last_seen = 0;
    uint64_t counted = 0;  // the launches that `seconds` covers
    double seconds = 0, seconds_each = 0;
    bool reported = false;
    std::vector<int64_t> low, high;  // of every measure, over these launches
  };

  ~Heat();
  void watch(std::vector<int64_t> measures, double seconds);

  // Widens the shape that these measures have; the caller counts the launch. Null when nothing is watched.
  Shape* shape_of(const int64_t* measures, size_t size);
  bool start_timing(Shape& shape, void* stream);
  void stop_timing(void* stream);  // needs no GIL

  // True once for each shape, until `cool`.
  bool became_hot(Shape& shape);
  void cool();

 private:
  enum class Timer { Idle, Started, Stopped };
  void collect();

  std::vector<int64_t> watched_;
  double hot_seconds_ = 0;
  std::array<Shape, 16> shapes_;
  uint64_t clock_ = 0, new_shapes_ = 0, timed_hash_ = 0;
  std::atomic<Timer> timer_{Timer::Idle};
  void *start_ = nullptr, *end_ = nullptr;
  std::chrono::steady_clock::time_point began_, ended_;
};
