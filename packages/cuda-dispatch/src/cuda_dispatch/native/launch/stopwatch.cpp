#include "launch/stopwatch.h"

#include "driver.h"
#include "system.h"

#include <cmath>
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds NAP{100e-6};

}  // namespace

Stopwatch::~Stopwatch() {
  if (!start_ || !driver.is_gpu()) return;
  RelaxedCapture relaxed;
  for (void* event : {start_, end_})
    if (event) driver.cuEventDestroy(event);
}

bool Stopwatch::claim(void* stream) {
  if (!is_idle()) return false;
  if (driver.is_gpu()) {
    RelaxedCapture relaxed;
    int capturing;
    if (driver.cuStreamIsCapturing(stream, &capturing) || capturing) return false;
    if ((!start_ && driver.cuEventCreate(&start_, 0)) || (!end_ && driver.cuEventCreate(&end_, 0))) return false;
  }
  stream_ = stream;
  state_ = State::Claimed;
  return true;
}

void Stopwatch::start(void* stream) {
  began_ = Clock::now();
  started_ = !driver.is_gpu() || !driver.cuEventRecord(start_, stream);
}

void Stopwatch::stop(void* stream) {
  bool stopped = started_ && (!driver.is_gpu() || !driver.cuEventRecord(end_, stream));
  ended_ = Clock::now();
  state_ = stopped ? State::Stopped : State::Failed;
}

std::optional<double> Stopwatch::read() {
  State state = state_;
  if (state == State::Idle || state == State::Claimed) return std::nullopt;
  double seconds = state == State::Failed ? NAN : Seconds(ended_ - began_).count();
  if (state == State::Stopped && driver.is_gpu()) {
    RelaxedCapture relaxed;
    float milliseconds;
    int code = driver.cuEventElapsedTime(&milliseconds, start_, end_);
    if (code == NOT_READY) return std::nullopt;
    seconds = code ? NAN : milliseconds / 1000.0;
  }
  state_ = State::Idle;
  return seconds;
}

void Stopwatch::wait(void* stream, double& patience) const {
  if (state_ != State::Stopped || !driver.is_gpu() || patience <= 0 || !is_same_stream(stream, stream_)) return;
  const Seconds most{patience};
  const Clock::time_point began = Clock::now();
  Seconds waited{0};
  Py_BEGIN_ALLOW_THREADS
  RelaxedCapture relaxed;
  while (waited < most && driver.cuEventQuery(end_) == NOT_READY) {
    // A few short launches would end during a nap, and leave the device idle.
    if (waited > 2 * NAP) nap(NAP);
    waited = Clock::now() - began;
  }
  Py_END_ALLOW_THREADS
  patience -= waited.count();
}
