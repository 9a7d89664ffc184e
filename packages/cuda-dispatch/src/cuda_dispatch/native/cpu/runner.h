// One core's part in a launch on the CPU device: how it leaves a kernel early, as after Ctrl-C.
#pragma once
#include <atomic>
#include <csetjmp>
#include <cstdint>
#include <exception>

struct Interrupted {};

class Runner {
 public:
  // Only the thread that launched can run Python's signal handlers.
  Runner(std::atomic<bool>& interrupted, bool launched_here);

  // Throws Interrupted once a signal handler has raised.
  void poll();

  // For each turn of a block's threads. Loops in kernels poll by themselves.
  void count_turn() {
    if (++turns_ % 8 == 0) poll();
  }

  // Exceptions cannot unwind compiled kernels, so they jump from `from_kernel` to `into_kernel`.
  // No frame between the two may have a destructor.
  template <typename Action>
  auto into_kernel(Action action) {
    if (setjmp(target_)) std::rethrow_exception(thrown_);
    return action();
  }

  template <typename Action>
  auto from_kernel(Action action) {
    try {
      return action();
    } catch (...) {
      thrown_ = std::current_exception();
    }
#ifdef _WIN32
    // With a frame to aim for, longjmp would unwind too, and compiled kernels have no tables for that.
    reinterpret_cast<_JUMP_BUFFER*>(target_)->Frame = 0;
#endif
    std::longjmp(target_, 1);
  }

 private:
  std::atomic<bool>& interrupted_;
  bool handles_signals_;
  int64_t turns_ = 0, due_ = 0;
  std::exception_ptr thrown_;
  std::jmp_buf target_;
};
