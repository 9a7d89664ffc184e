// An event on the legacy stream, which tells up to which dropped block that stream's work is done.
#pragma once
#include <cstdint>

class Fence {
 public:
  // If the stream has passed the fence, puts it behind the work so far, for the blocks up to `serial`.
  // Gives the driver's code. Other threads may run meanwhile, and their calls then do nothing.
  int advance(uint64_t serial, bool must_wait);

  uint64_t fenced() const { return places_.fenced; }
  uint64_t passed() const { return places_.passed; }

 private:
  struct Places {
    uint64_t fenced = 0;  // the serial of the last block that the event stands behind
    uint64_t passed = 0;  // and of the last that is free
  };

  int move(Places& places, uint64_t serial, bool must_wait);  // needs no GIL

  void* event_ = nullptr;
  Places places_;
  bool is_moving_ = false;
};
