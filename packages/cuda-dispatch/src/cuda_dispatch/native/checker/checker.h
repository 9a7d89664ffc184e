// What the blocks of a checked launch have in common. docs/checking.md states the rules.
#pragma once
#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "checker/shadow.h"

// What checked code tells the checker; cuda_codegen's checking/events.py explains them.
enum Event : uint8_t {
  READ, PEEK, FLAG, ATOMIC, ACQUIRE, SWAP, WRITE, FENCED_WRITE, COMMON_WRITE,
  ALIGN, BEGIN, SHARED, LOCAL, FENCE, GRID, SHUFFLE, BUTTERFLY, INDEX
};

struct Fault {
  const char* kind;
  std::vector<Access> parties;  // the thread at fault, then any other that is involved
  uintptr_t address;
  std::vector<int64_t> details;
};

class Checker {
 public:
  // `written` holds the ranges of global memory that the kernel may write. Races need a write.
  Checker(std::vector<std::pair<uintptr_t, uintptr_t>> written, bool serial);

  Shadow* shadow_of(uintptr_t address, uint64_t size);

  // Keeps the lowest block's fault, so that the report seldom depends on the timing of the cores.
  void report(const Fault& fault);
  std::optional<Fault> fault;

  // The rest is for kernels whose threads order themselves through memory. They run on one core, by one clock.
  // A thread publishes what it has done and seen, and another acquires all that was published up to some time.
  // That orders more than hardware does, so it can hide a race but never invent one.
  const bool serial;
  uint64_t clock = 0, grid_time = 0;
  uint64_t blocks_ended = 0, blocks_arrived = 0;
  Access grid_arrival{};

  void publish(const Access& by, uint64_t warp_time, uint64_t barrier_time);
  bool is_published(const Access& access, uint64_t acquired) const;

 private:
  // Accesses before `covered` were published `at` that time, and those before `earlier` at some time before.
  struct Publication {
    uint64_t earlier, covered, at;
  };

  std::vector<Shadow> shadows_;
  std::unordered_map<uint64_t, Publication> publications_;  // of each thread, warp and block
  std::mutex reporting_;
};

// The checker for this thread's next launch on the CPU device, if it has one.
extern thread_local Checker* next_checker;
