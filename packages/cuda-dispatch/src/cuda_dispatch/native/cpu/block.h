// One thread block on the CPU device, whose threads are coroutines.
#pragma once
#include <cstdint>
#include <memory>
#include <vector>

#include "cpu/runner.h"

class Checker;
class Watch;

enum Wait : uint64_t { READY, BARRIER, WARP, CONVERGED, SPIN, EXITED, TURN };

// What host code reads and writes; cuda_codegen's primitives/host_abi.py lists the same words.
struct Thread {
  uint64_t tid[3], ctaid[3], ntid[3], nctaid[3], laneid, dynamic_shared_bytes;
  char *shared, *dynamic_shared;
  uint32_t* grid_barrier;
  Wait wait;
  uint64_t mask;    // in: the lanes to wait for, or a call site; out: the lanes that came
  uint64_t value;   // in: what this thread offers, or its position at a turn; out of a barrier: the sum of the offers
  uint64_t* lanes;  // out: the offer of each lane that came
  uint64_t spins;
  void* (*allocate)(Thread*, uint64_t bytes);
  void *frame, *block;
  int64_t fuel;  // loops use it up, and then call `poll`
  void (*poll)(void* block);
  uint64_t place;  // in checked code: the kernel's line, and the sites of its statement and of the innermost one
  void (*check)(Thread*, uint64_t event, char* address, uint64_t size, const void* value);
};

// A function handle of the CPU device points to one of these.
struct HostKernel {
  uint64_t static_shared_bytes;
  void (*run)(const void* parameters, Thread*);  // a whole block, or else one thread up to its first wait
  void (*resume)(void* frame);                   // null for a kernel that never waits
};

class Block {
 public:
  Block(const HostKernel& kernel, const void* parameters, const Thread& launch, Runner& runner, Checker* checker);
  ~Block();
  void begin(uint64_t index);

  // Returns true when every thread has exited, and false when some wait for another block.
  bool advance();

 private:
  struct alignas(64) Line {
    char bytes[64];
  };
  static void* allocate_frame(Thread* thread, uint64_t bytes);
  static void poll(void* block);
  static void check(Thread* thread, uint64_t event, char* address, uint64_t size, const void* value);
  void check_slowly(Thread* thread, uint64_t event, char* address, uint64_t size, const void* value);
  bool run_threads();
  void run_thread(Thread& thread);
  void take_turns(Thread* warp, uint32_t lanes);
  void run_warp(Thread* warp, unsigned size);
  bool release_lanes(Thread* warp, unsigned size, bool incomplete_too);

  const HostKernel& kernel_;
  const void* parameters_;
  Runner& runner_;
  int64_t fuel_ = 2048;  // the threads hand it on; kernels refill it themselves
  std::vector<Thread> threads_;
  std::vector<uint64_t> offers_;
  std::unique_ptr<Line[]> shared_, frames_;
  std::unique_ptr<Watch> watch_;  // null unless the launch is checked
};
