// Races, uninitialised reads and misaligned accesses.
#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>

#include "checker/watch.h"

namespace {

constexpr uint64_t ACCESSES_TO_WAIT_FOR_A_WRITE = 1 << 24;

constexpr unsigned ATOMICS = 1 << ATOMIC | 1 << ACQUIRE | 1 << SWAP;
constexpr unsigned WRITES = 1 << WRITE | 1 << FENCED_WRITE | 1 << COMMON_WRITE;
constexpr unsigned READS = 1 << READ | 1 << PEEK;
constexpr unsigned ACQUIRES = 1 << FLAG | 1 << ACQUIRE | 1 << SWAP;

// For each kind of access, the earlier kinds that must be ordered before it.
constexpr unsigned CONFLICTS[] = {
    /* READ */ WRITES | ATOMICS,
    /* PEEK */ WRITES,
    /* FLAG */ 0,
    /* ATOMIC */ WRITES | 1 << READ,
    /* ACQUIRE */ (WRITES & ~(1 << FENCED_WRITE)) | 1 << READ,
    /* SWAP */ (WRITES & ~(1 << FENCED_WRITE)) | 1 << READ,
    /* WRITE */ WRITES | READS | ATOMICS,
    /* FENCED_WRITE */ WRITES | READS | 1 << ATOMIC,
};

constexpr bool is_in(unsigned kinds, unsigned event) { return kinds >> event & 1; }

}  // namespace

Fault Watch::fault_at(const char* kind, const Thread& thread, std::vector<Access> parties, uintptr_t address) {
  Fault fault{kind, std::move(parties), address, {}};
  for (const auto* arrays : {&shared_arrays_, &state_of(thread).locals})
    for (const Declared& array : *arrays)
      if (array.holds(address)) fault.details.insert(fault.details.end(), {array.site, int64_t(address - array.begin)});
  return fault;
}

template <bool IS_SHARED>
inline bool Watch::is_ordered(const Access& before, const State& state) const {
  uint64_t time = before.time;
  if (IS_SHARED || before.block == block_) {
    if (time < barrier_time_ || before.thread == state.index) return true;
    if (before.thread / 32 == state.index / 32) {
      if (time < warp_times_[state.index / 32]) return true;
      if (!state.lane_times.empty() && time < state.lane_times[before.thread % 32]) return true;
    }
  }
  return !time || (checker_.serial && checker_.is_published(before, state.acquired));
}

// Returns whether any of the bytes had been written. A record's padding never is.
template <bool IS_SHARED>
inline bool Watch::access_page(Shadow& shadow, const Thread& thread, Access now, char* address, uint64_t size,
                               const void* value) {
  State& state = state_of(thread);
  const unsigned event = now.event;
  // Another block may store the common value between this thread's own store and its read.
  const unsigned conflicts = CONFLICTS[event] & ~(!IS_SHARED && is_in(READS, event) ? 1 << COMMON_WRITE : 0);
  const bool writes = is_in(WRITES, event), changes_nothing = writes && !std::memcmp(address, value, size);
  bool initialised = false;
  uint64_t latest = 0;
  for (auto [cell, end] = shadow.cells(uintptr_t(address), size); cell < end; cell++) {
    const bool written = cell->write.time >= (IS_SHARED ? began_ : 1);
    initialised |= written;
    if (changes_nothing && written && is_in(WRITES, cell->write.event) &&
        (cell->write.event == COMMON_WRITE || !is_ordered<IS_SHARED>(cell->write, state))) {
      cell->write = now, cell->write.event = COMMON_WRITE;
      continue;
    }
    for (const Access* before : {&cell->write, &cell->others[0], &cell->others[1]}) {
      if (is_in(conflicts, before->event) && !is_ordered<IS_SHARED>(*before, state))
        throw fault_at("race", thread, {now, *before}, uintptr_t(address));
      if (is_in(ACQUIRES, event)) latest = std::max<uint64_t>(latest, before->time);
    }
    if (writes || (IS_SHARED && event == SWAP && !written)) *cell = {now, {}};
    else if (event != FLAG) cell->others[!is_ordered<IS_SHARED>(cell->others[0], state)] = now;
  }
  if (latest > state.acquired) state.acquired = latest;
  if (writes && !IS_SHARED) std::memcpy(address, value, size);  // another core may compare with it at once
  return initialised;
}

void Watch::access_local(const Thread& thread, Event event, uintptr_t address, uint64_t size) {
  for (Declared& array : state_of(thread).locals) {
    if (!array.holds(address)) continue;
    uint8_t* first = &array.written[address - array.begin];
    uint8_t* end = first + std::min(size, array.begin + array.size - address);
    if (is_in(WRITES | 1 << SWAP, event)) std::fill(first, end, 1);
    else if (std::find(first, end, 1) == end) throw fault_at("uninitialised", thread, {stamp(thread, event)}, address);
  }
}

inline void Watch::access(const Thread& thread, Event event, char* address, uint64_t size, const void* value) {
  const bool is_shared = shared_.holds(uintptr_t(address), size);
  Shadow* shadow = is_shared ? &shared_ : checker_.shadow_of(uintptr_t(address), size);
  if (!shadow) return access_local(thread, event, uintptr_t(address), size);
  if (checker_.serial) {
    if (event == WRITE && state_of(thread).fenced) event = FENCED_WRITE, clock_++;
    if (is_in(ATOMICS, event)) publish(thread);
  }
  const Access now = stamp(thread, event);
  bool initialised = false;
  for (uint64_t done = 0, part; done < size; done += part) {
    char* start = address + done;
    const void* piece = value ? static_cast<const char*>(value) + done : nullptr;
    part = std::min(size - done, Shadow::rest_of_page(uintptr_t(start)));
    if (is_shared) {
      initialised |= access_page<true>(*shadow, thread, now, start, part, piece);
    } else {
      std::lock_guard lock(shadow->mutex_of(uintptr_t(start)));
      access_page<false>(*shadow, thread, now, start, part, piece);
    }
  }
  if (is_shared && !initialised && !is_in(WRITES | 1 << SWAP, event) && !postponed_)
    postponed_ = fault_at("uninitialised", thread, {now}, uintptr_t(address)), patience_ = ACCESSES_TO_WAIT_FOR_A_WRITE;
}

void Watch::on_event(const Thread& thread, uint64_t word, char* address, uint64_t size, const void* value) {
  const Event event = Event(word & 0xff);
  if (patience_ && !--patience_) raise_postponed();
  if (event > ALIGN) return on_other_event(thread, event, uintptr_t(address), size, value);
  if (uint64_t alignment = word >> 8; uintptr_t(address) & (alignment - 1)) {
    raise_postponed();
    Fault fault = fault_at("misaligned", thread, {stamp(thread, event == ALIGN ? ATOMIC : event)}, uintptr_t(address));
    fault.details.push_back(alignment);
    throw fault;
  }
  if (event != ALIGN) access(thread, event, address, size, value);
}
