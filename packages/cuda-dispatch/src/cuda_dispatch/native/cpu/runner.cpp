#include "python.h"
// Python's header must come first.
#include "cpu/runner.h"
#include "system.h"

constexpr int64_t MILLISECONDS_BETWEEN_CHECKS = 50;  // taking the GIL from a busy thread can take 5

Runner::Runner(std::atomic<bool>& interrupted, bool launched_here)
    : interrupted_(interrupted), handles_signals_(launched_here) {}

void Runner::poll() {
  if (interrupted_) throw Interrupted();
  if (!handles_signals_) return;
  int64_t now = coarse_milliseconds();
  if (due_ && now < due_) return;
  bool first = !due_;
  due_ = now + MILLISECONDS_BETWEEN_CHECKS;
  // Handlers run on the main thread alone, and asking for the GIL ends any other while Python exits.
  if (first || !(handles_signals_ = is_main_thread())) return;
  PyGILState_STATE state = PyGILState_Ensure();
  if (PyErr_CheckSignals()) interrupted_ = true;
  PyGILState_Release(state);
  if (interrupted_) throw Interrupted();
}
