#include "launch/heat.h"

#include <algorithm>
#include <utility>

#include "driver.h"

constexpr uint64_t MOST_BETWEEN_SAMPLES = 1024;
constexpr double LAUNCH_SECONDS = 30e-6;  // what timing an empty kernel can show

Heat::~Heat() {
  for (void* event : {start_, end_})
    if (event && driver.is_gpu()) driver.cuEventDestroy(event);
}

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

bool Heat::start_timing(Shape& shape, void* stream) {
  // Timing costs microseconds, which only short kernels notice.
  bool due = shape.launches >= shape.next_sample || shape.seconds_each > 1e-3;
  if (shape.reported || !due) return false;
  collect();
  if (timer_ != Timer::Idle) return false;
  if (driver.is_gpu()) {
    RelaxedCapture relaxed;
    int capturing;
    if (driver.cuStreamIsCapturing(stream, &capturing) || capturing) return false;
    if ((!start_ && driver.cuEventCreate(&start_, 0)) || (!end_ && driver.cuEventCreate(&end_, 0))) return false;
    if (driver.cuEventRecord(start_, stream)) return false;
  }
  shape.next_sample = shape.launches + std::min(shape.launches, MOST_BETWEEN_SAMPLES);
  timed_hash_ = shape.hash, began_ = std::chrono::steady_clock::now();
  timer_ = Timer::Started;
  return true;
}

void Heat::stop_timing(void* stream) {
  ended_ = std::chrono::steady_clock::now();
  timer_ = driver.is_gpu() && driver.cuEventRecord(end_, stream) ? Timer::Idle : Timer::Stopped;
}

void Heat::collect() {
  if (timer_ != Timer::Stopped) return;
  float milliseconds = std::chrono::duration<float, std::milli>(ended_ - began_).count();
  int code = 0;
  if (driver.is_gpu()) {
    RelaxedCapture relaxed;
    code = driver.cuEventElapsedTime(&milliseconds, start_, end_);
  }
  if (code == NOT_READY) return;
  timer_ = Timer::Idle;
  for (Shape& shape : shapes_) {
    if (code || shape.hash != timed_hash_) continue;
    // One slow sample, such as a first launch, must not stand for many launches.
    double sample = milliseconds / 1000, typical = std::min(sample, shape.seconds_each ? shape.seconds_each : sample);
    // One short block takes as long as its launch, whatever its code.
    bool launch_bound = shape.high[0] * shape.high[1] * shape.high[2] == 1 && typical < LAUNCH_SECONDS;
    if (shape.launches > shape.counted && !launch_bound)
      shape.seconds += sample + typical * (shape.launches - shape.counted - 1);
    shape.counted = shape.launches, shape.seconds_each = sample;
  }
}

bool Heat::became_hot(Shape& shape) {
  if (!driver.is_gpu()) collect();
  if (shape.reported || shape.seconds < hot_seconds_ || shape.launches < 2) return false;
  return shape.reported = true;
}

void Heat::cool() {
  for (Shape& shape : shapes_)
    if (shape.reported) shape.reported = false, shape.seconds = 0, shape.counted = shape.launches;
}
