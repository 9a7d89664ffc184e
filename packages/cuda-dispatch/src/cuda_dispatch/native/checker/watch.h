// The checker's view of one block. Each method throws a Fault if it finds one.
#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/block.h"
#include "checker/checker.h"

class Watch {
 public:
  Watch(Checker& checker, const Thread* threads, size_t count, uintptr_t shared_begin, uintptr_t shared_end);

  // From the kernel. The low byte of `event` is an Event, and the rest the alignment that the access assumes.
  void on_event(const Thread& thread, uint64_t event, char* address, uint64_t size, const void* value);

  // Does the commonest event quickly: a read of what was stored in shared memory before a barrier.
  bool took_quickly(const Thread& thread, uint64_t event, uintptr_t address, uint64_t size) {
    if (uint8_t(event) != READ || event >> 8 > size || patience_ || !shared_.holds(address, size)) return false;
    Cell* cell = shared_.exact_cell(address, size);
    if (!cell || cell->write.time < began_ || cell->write.time >= barrier_time_) return false;
    const auto& [oldest, latest] = cell->others;
    if (oldest.event != READ && oldest.time >= barrier_time_) return false;
    if (latest.event != READ && latest.time >= barrier_time_) return false;
    const Access now = stamp(thread, READ);
    cell->others[oldest.time >= barrier_time_ && oldest.thread != now.thread] = now;
    return true;
  }

  // From the scheduler.
  void begin(uint64_t block);
  void release_lanes(const Thread& thread, uint32_t came, uint32_t missing);
  void require_own_lane(const Thread& thread);
  void release_barrier();
  void end();

 private:
  struct Declared {
    uintptr_t begin, size;
    uint16_t site;
    std::vector<uint8_t> written;  // of a local array
    bool holds(uintptr_t address) const { return address - begin < size; }
  };

  struct State {
    uint32_t index, warp_line;  // the kernel's line of its last warp operation
    uint64_t acquired, warp_time;  // `warp_time`: of its last warp operation
    bool fenced;
    std::vector<uint64_t> lane_times;  // it has seen each lane's accesses before these; empty while masks were whole
    std::vector<Declared> locals;
  };

  State& state_of(const Thread& thread) { return states_[count_ > 1 ? &thread - threads_ : 0]; }
  Access stamp(const Thread& thread, Event event) {
    return {clock_, state_of(thread).index, event, block_, uint32_t(thread.place)};
  }
  Fault fault_at(const char* kind, const Thread& thread, std::vector<Access> parties, uintptr_t address);
  void on_other_event(const Thread& thread, Event event, uintptr_t address, uint64_t size, const void* value);
  void declare(std::vector<Declared>& arrays, const Thread& thread, uintptr_t begin, uint64_t size, bool local);
  void access(const Thread& thread, Event event, char* address, uint64_t size, const void* value);
  void access_local(const Thread& thread, Event event, uintptr_t address, uint64_t size);
  template <bool IS_SHARED>
  bool access_page(Shadow& shadow, const Thread& thread, Access now, char* address, uint64_t size, const void* value);
  template <bool IS_SHARED>
  bool is_ordered(const Access& before, const State& state) const;
  void publish(const Thread& thread);
  void raise_postponed();

  Checker& checker_;
  const Thread* threads_;
  size_t count_;  // 1 if the threads never wait, and so run one after another
  Shadow shared_;
  std::vector<Declared> shared_arrays_;
  std::vector<State> states_;
  uint32_t block_ = 0;
  uint64_t own_clock_ = 0, &clock_;
  uint64_t began_ = 0, barrier_time_ = 0, warp_times_[32] = {};  // all accesses before these are ordered

  // Reading shared memory before its write is most often a race, which the write will show.
  std::optional<Fault> postponed_;
  uint64_t patience_ = 0;
};
