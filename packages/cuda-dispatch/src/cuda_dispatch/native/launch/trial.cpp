#include "launch/trial.h"

#include <cmath>

Trial::Run* Trial::take(const int64_t* measures, void* stream) {
  if (delay > 0) {
    delay--;
    return nullptr;
  }
  if (taken_ == runs.size()) {
    ahead_++;
    return nullptr;
  }
  Run& run = runs[taken_];
  if (!admits(run.variant.bounds, measures)) {
    run.seconds = NAN;
    taken_++;
    return nullptr;
  }
  if (!run.watch.claim(stream)) return nullptr;
  taken_++;
  return &run;
}

bool Trial::has_ended(void* stream) {
  if (taken_ < runs.size()) return false;
  while (read_ < runs.size()) {
    const size_t index = read_;
    Run& run = runs[index];
    // A host that runs far ahead would queue all its launches before any time is known.
    if (most_ahead && ahead_ >= most_ahead) run.watch.wait(stream, patience_);
    if (read_ != index) continue;  // another thread has read it meanwhile
    if (!run.seconds && !(run.seconds = run.watch.read())) return false;
    if (run.refused) run.seconds = INFINITY;
    read_++;
  }
  return true;
}
