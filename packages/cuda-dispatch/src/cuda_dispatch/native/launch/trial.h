// Gives each of the next launches within some bounds to a chosen variant, and times it there.
#pragma once
#include <deque>

#include "launch/variant.h"
#include "launch/stopwatch.h"

class Trial {
 public:
  struct Run {
    Variant variant;
    Stopwatch watch;
    bool refused = false;           // by the driver
    std::optional<double> seconds;  // NaN if the variant did not admit its launch, and infinite if refused
  };

  int64_t number = 0;
  Bounds bounds;
  std::deque<Run> runs;
  int64_t delay = 0;       // the launches to let pass before the first run
  int64_t most_ahead = 0;  // the launches that may be queued behind the last run; 0 for any number

  // The run that this launch is, with its stopwatch claimed, or null for an ordinary launch.
  Run* take(const int64_t* measures, void* stream);

  // Follows a launch. Says whether every run has its time. It may release the GIL.
  bool has_ended(void* stream);

 private:
  size_t taken_ = 0, read_ = 0;
  int64_t ahead_ = 0;
  double patience_ = 1;
};
