// Times one launch: with two events on a GPU, and by the host's clock on the CPU device.
#pragma once
#include <atomic>
#include <chrono>
#include <optional>

class Stopwatch {
 public:
  Stopwatch() = default;
  Stopwatch(const Stopwatch&) = delete;
  ~Stopwatch();

  // Reserves it for a launch on `stream`. False while it is in use, and where no event may be recorded.
  bool claim(void* stream);

  // These need no GIL. They stand right around the launch, so that no wait for the GIL is timed.
  void start(void* stream);
  void stop(void* stream);

  bool is_idle() const { return state_ == State::Idle; }

  // The seconds, once the launch has ended, or NaN if the driver cannot tell. It is then idle again.
  std::optional<double> read();

  // Waits without the GIL until the launch has ended, and takes that time from `patience`. The wait is
  // bounded because the kernel may itself be waiting for the host. A launch on another stream could have run
  // beside this one, and so does not wait.
  void wait(void* stream, double& patience) const;

 private:
  enum class State { Idle, Claimed, Stopped, Failed };
  std::atomic<State> state_{State::Idle};
  bool started_ = false;
  void *start_ = nullptr, *end_ = nullptr, *stream_ = nullptr;
  std::chrono::steady_clock::time_point began_, ended_;
};
