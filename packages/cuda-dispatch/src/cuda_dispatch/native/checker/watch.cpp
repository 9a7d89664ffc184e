// The order that barriers, warp operations and fences make, and their misuse.
#include "checker/watch.h"

#include <algorithm>

static uint32_t kernel_line(const Thread& thread) { return thread.place >> 32; }

Watch::Watch(Checker& checker, const Thread* threads, size_t count, uintptr_t shared_begin, uintptr_t shared_end)
    : checker_(checker),
      threads_(threads),
      count_(count),
      shared_(shared_begin, shared_end),
      states_(count),
      clock_(checker.serial ? checker.clock : own_clock_) {}

// Shared memory's cells stay from block to block: all that they hold is older than `began_`.
void Watch::begin(uint64_t block) { block_ = block, began_ = barrier_time_ = ++clock_; }

void Watch::raise_postponed() {
  if (postponed_) throw *postponed_;
}

void Watch::publish(const Thread& thread) {
  clock_++;
  checker_.publish(stamp(thread, FENCE), state_of(thread).warp_time, barrier_time_ > began_ ? barrier_time_ : 0);
}

void Watch::declare(std::vector<Declared>& arrays, const Thread& thread, uintptr_t begin, uint64_t size, bool local) {
  const uint16_t site = thread.place;
  auto same = [&](const Declared& array) { return array.begin == begin && array.site == site; };
  auto found = std::find_if(arrays.begin(), arrays.end(), same);
  if (found == arrays.end()) {
    // Local arrays can take turns at one address, and dynamic shared arrays are all at one.
    auto replaced = [&](const Declared& array) {
      return local && array.begin < begin + size && begin < array.begin + array.size;
    };
    arrays.erase(std::remove_if(arrays.begin(), arrays.end(), replaced), arrays.end());
    found = arrays.insert(arrays.end(), {begin, size, site, {}});
  }
  if (local) found->written.assign(size, 0);
}

void Watch::on_other_event(const Thread& thread, Event event, uintptr_t address, uint64_t size, const void* value) {
  State& state = state_of(thread);
  const int64_t* words = static_cast<const int64_t*>(value);
  switch (event) {
    case BEGIN:
      state.index = thread.tid[0] + thread.ntid[0] * (thread.tid[1] + thread.ntid[1] * thread.tid[2]);
      state.warp_line = state.acquired = state.warp_time = state.fenced = 0, state.lane_times.clear();
      return;
    case SHARED:
    case LOCAL:
      return declare(event == LOCAL ? state.locals : shared_arrays_, thread, address, size, event == LOCAL);
    case FENCE:
      return state.fenced = true, publish(thread);
    case GRID:
      checker_.grid_arrival = stamp(thread, GRID);
      if (checker_.blocks_ended) throw Fault{"grid", {checker_.grid_arrival}, 0, {}};
      if (++checker_.blocks_arrived == thread.nctaid[0] * thread.nctaid[1] * thread.nctaid[2])
        checker_.blocks_arrived = 0, checker_.grid_time = ++clock_;
      return;
    case SHUFFLE:
    case BUTTERFLY: {
      const uint32_t* given = static_cast<const uint32_t*>(value);
      uint32_t mask = given[0], source = (given[1] ^ (event == BUTTERFLY ? thread.laneid : 0)) & 31;
      if (mask >> source & 1 || !(mask >> thread.laneid & 1)) return;
      raise_postponed();
      throw Fault{"source", {stamp(thread, event)}, 0, {mask, source}};
    }
    default:
      raise_postponed();
      throw Fault{"index", {stamp(thread, INDEX)}, 0, {words, words + size / sizeof *words}};
  }
}

void Watch::require_own_lane(const Thread& thread) {
  if (!(thread.mask >> thread.laneid & 1))
    throw Fault{"unnamed", {stamp(thread, SHUFFLE)}, 0, {int64_t(thread.mask), int64_t(thread.laneid)}};
}

void Watch::release_lanes(const Thread& thread, uint32_t came, uint32_t missing) {
  const Thread* warp = &thread - thread.laneid;
  State* states = &state_of(*warp);
  const unsigned size = std::min<size_t>(32, threads_ + count_ - warp), line = kernel_line(thread);
  uint64_t acquired = 0, lane_times[32] = {};
  bool whole = true, fenced = false;
  for (unsigned lane = 0; lane < size; lane++) {
    const State& state = states[lane];
    if (came >> lane & 1) {
      acquired = std::max(acquired, state.acquired), fenced |= state.fenced;
      for (size_t other = 0; other < state.lane_times.size(); other++)
        lane_times[other] = std::max(lane_times[other], state.lane_times[other]);
    } else if (warp[lane].wait != EXITED) {
      whole = false;
    } else if (thread.mask >> lane & 1 && state.warp_line < line && line < kernel_line(warp[lane])) {
      missing |= 1u << lane;  // a mask may name a lane that has exited, but this one went past the operation first
    }
  }
  if (missing) {
    raise_postponed();
    Access other = stamp(warp[lowest_bit(missing)], SHUFFLE);
    throw Fault{"absent", {stamp(thread, SHUFFLE), other}, 0, {int64_t(thread.mask), missing}};
  }
  const uint64_t now = ++clock_;
  if (whole) warp_times_[states[0].index / 32] = now;
  for (unsigned lane = 0; lane < size; lane++)
    if (came >> lane & 1) lane_times[lane] = now;
  for (unsigned lane = 0; lane < size; lane++) {
    if (!(came >> lane & 1)) continue;
    State& state = states[lane];
    state.acquired = acquired, state.fenced = fenced, state.warp_time = now;
    state.warp_line = std::max(state.warp_line, kernel_line(warp[lane]));
    state.lane_times.assign(lane_times, lane_times + (whole ? 0 : 32));
  }
}

void Watch::release_barrier() {
  const Thread* first = nullptr;
  uint64_t acquired = 0;
  bool fenced = false;
  for (const Thread* thread = threads_; thread < threads_ + count_; thread++) {
    acquired = std::max(acquired, state_of(*thread).acquired), fenced |= state_of(*thread).fenced;
    if (thread->wait != BARRIER) continue;
    if (!first) first = thread;
    if (thread->place != first->place) throw Fault{"barrier", {stamp(*first, FENCE), stamp(*thread, FENCE)}, 0, {}};
  }
  raise_postponed();
  for (State& state : states_) state.acquired = acquired, state.fenced = fenced;
  barrier_time_ = ++clock_;
}

void Watch::end() {
  raise_postponed();
  if (!checker_.serial) return;
  if (checker_.blocks_arrived) throw Fault{"grid", {checker_.grid_arrival}, 0, {}};
  checker_.blocks_ended++;
}
