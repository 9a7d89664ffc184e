#include "launch/heat.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "driver.h"

namespace {

constexpr uint64_t MOST_BETWEEN_SAMPLES = 1024;
constexpr double LAUNCH_SECONDS = 30e-6;  // what timing an empty kernel can show
constexpr double LONG_SECONDS = 1e-3;     // timing costs microseconds, which only shorter kernels notice

// How far the host may run ahead of a sample: in device time or, while none is known, in launches.
constexpr double AHEAD_SECONDS = 0.05, FIRST_AHEAD = 8, LEAST_AHEAD = 2;
constexpr double PATIENCE_SECONDS = 1;
constexpr double FEWEST_PACED_THREADS = 4096;

// The first six measures are the grid and the block.
double blocks_of(const Heat::Shape& shape) { return double(shape.high[0]) * shape.high[1] * shape.high[2]; }
double threads_of(const Heat::Shape& shape) { return blocks_of(shape) * shape.high[3] * shape.high[4] * shape.high[5]; }

}  // namespace

void Heat::watch(std::vector<int64_t> measures, double seconds) {
  watched_ = std::move(measures);
  hot_seconds_ = seconds;
}

Heat::Shape* Heat::shape_of(const int64_t* measures, size_t size) {
  if (watched_.empty()) return nullptr;
  uint64_t hash = 1;
  for (int64_t index : watched_) hash = ((hash << 5 | hash >> 59) ^ measures[index]) * 0x9E3779B97F4A7C15;
  Shape* shape = std::find_if(shapes_.begin(), shapes_.end(), [&](auto& s) { return s.hash == hash && s.last_seen; });
  if (shape == shapes_.end()) {
    shape = std::min_element(shapes_.begin(), shapes_.end(), [](auto& a, auto& b) { return a.last_seen < b.last_seen; });
    shape->hash = hash, shape->reported = false;
    shape->launches = shape->counted = 0, shape->seconds = shape->seconds_each = 0;
    shape->patience = PATIENCE_SECONDS;
    // Where shapes keep changing, only those that recur are worth the cost of timing.
    shape->next_sample = ++new_shapes_ > shapes_.size() ? 3 : 1;
    shape->low.assign(measures, measures + size), shape->high.assign(measures, measures + size);
  }
  for (size_t i = 0; i < size; i++) {
    shape->low[i] = std::min(shape->low[i], measures[i]);
    shape->high[i] = std::max(shape->high[i], measures[i]);
  }
  shape->last_seen = ++clock_;
  return shape;
}

Stopwatch* Heat::sample(Shape& shape, void* stream) {
  collect();
  if (!watch_.claim(stream)) return nullptr;
  bool is_long = shape.seconds_each > LONG_SECONDS;
  shape.next_sample = shape.launches + (is_long ? 1 : std::min(shape.launches, MOST_BETWEEN_SAMPLES));
  timed_hash_ = shape.hash, timed_launch_ = shape.launches;
  return &watch_;
}

void Heat::collect() {
  std::optional<double> read = watch_.read();
  if (!read || std::isnan(*read)) return;
  for (Shape& shape : shapes_) {
    if (shape.hash != timed_hash_) continue;
    // One slow sample, such as a first launch, must not stand for many launches.
    double sample = *read, typical = std::min(sample, shape.seconds_each ? shape.seconds_each : sample);
    // One short block takes as long as its launch, whatever its code.
    bool launch_bound = blocks_of(shape) == 1 && typical < LAUNCH_SECONDS;
    if (shape.launches > shape.counted && !launch_bound)
      shape.seconds += sample + typical * (shape.launches - shape.counted - 1);
    shape.counted = shape.launches, shape.seconds_each = sample;
    if (sample > LONG_SECONDS) shape.next_sample = shape.launches;
  }
}

// A loop with no wait in it would queue all its launches before the first has been timed.
bool Heat::is_far_ahead(const Shape& shape) const {
  if (shape.hash != timed_hash_ || threads_of(shape) < FEWEST_PACED_THREADS) return false;
  double most = shape.seconds_each ? std::max(LEAST_AHEAD, AHEAD_SECONDS / shape.seconds_each) : FIRST_AHEAD;
  return shape.launches >= timed_launch_ + most;
}

bool Heat::became_hot(Shape& shape, void* stream) {
  if (!driver.is_gpu()) {
    collect();
  } else if (is_far_ahead(shape)) {
    watch_.wait(stream, shape.patience);
    collect();
  }
  if (shape.reported || shape.seconds < hot_seconds_ || shape.launches < 2) return false;
  return shape.reported = true;
}

void Heat::cool() {
  for (Shape& shape : shapes_)
    if (shape.reported) shape.reported = false, shape.seconds = 0, shape.counted = shape.launches;
}
