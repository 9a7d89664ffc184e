// The kernels of test_barriers.py and test_checker.py. Where `n` is a truth value, it plants a mistake.
#include <cstring>

#include "lane.h"

// One that never waits gets a whole block at a time.
static void count_block(const void* parameters, Thread* thread) {
  const uint64_t *position = thread->ctaid, *grid = thread->nctaid;
  int32_t* out = static_cast<const Parameters*>(parameters)->out;
  Lane{thread}.add(&out[position[0] + grid[0] * (position[1] + grid[1] * position[2])], 1);
}
extern "C" const HostKernel count_blocks{0, count_block, nullptr};

KERNEL(reverse) {
  int32_t* mine = &given.out[lane.block() * lane.count() + lane.index()];
  lane.at(1), lane.tell(SHARED, lane.shared(), 4 * lane.count());
  lane.at(2), lane.write(&lane.shared()[lane.index()], lane.read(mine));
  if (!given.n) co_await lane.wait(BARRIER);
  lane.at(3), lane.write(mine, lane.read(&lane.shared()[lane.count() - 1 - lane.index()]));
}

// Threads from `n` on leave first.
KERNEL(sum_at_barrier) {
  if (lane.index() >= given.n) co_return;
  co_await lane.wait(BARRIER, lane.index());
  given.out[2 * lane.index()] = lane.thread->value, given.out[2 * lane.index() + 1] = lane.thread->mask;
}

// Fills its frame, static shared memory, and `n` bytes of dynamic shared memory, and then adds each up.
KERNEL(fill_all_memory) {
  volatile int32_t own[101];
  for (auto& item : own) item = lane.index();
  std::memset(lane.thread->shared, 1, STATIC_SHARED_BYTES);
  std::memset(lane.thread->dynamic_shared, 2, given.n);
  co_await lane.wait(BARRIER);
  int32_t* sums = &given.out[3 * lane.index()];
  for (int32_t item : own) sums[0] += item;
  for (uint64_t i = 0; i < STATIC_SHARED_BYTES; i++) sums[1] += lane.thread->shared[i];
  for (int i = 0; i < given.n; i++) sums[2] += lane.thread->dynamic_shared[i];
}

// The even and the odd lanes meet apart. Lane 0 comes late, after a meeting with itself.
KERNEL(swap_in_groups) {
  const unsigned id = lane.thread->laneid;
  if (id == 0) co_await lane.wait(WARP, 0, 1);
  co_await lane.wait(WARP, 100 + lane.index(), id % 2 ? 0xAAAAAAAA : 0x55555555);
  given.out[2 * lane.index()] = lane.thread->lanes[id ^ 2], given.out[2 * lane.index() + 1] = lane.thread->mask;
}

// Each lane passes a number on to the next, with no wait but for its turn. The odd lanes skip the first.
KERNEL(pass_on_in_step) {
  if (lane.index() % 2 == 0) co_await lane.wait(TURN, 1);
  lane.shared()[lane.index()] = 100 + lane.index();
  co_await lane.wait(TURN, 2);
  given.out[lane.index()] = lane.shared()[(lane.index() + 1) % lane.count()];
}

// With `n`, the mask names a lane that is at the barrier instead.
KERNEL(meet_in_warp) {
  if (lane.index() != 5) {
    lane.at(1);
    co_await lane.wait(WARP, 0, given.n ? ALL_LANES : ALL_LANES ^ 1 << 5);
    given.out[lane.index()] = lane.thread->mask;
  }
  lane.at(2);
  co_await lane.wait(BARRIER);
}

// Each block waits for the next, which has not begun.
KERNEL(count_down) {
  int32_t after = 0;
  if (lane.block() + 1 < given.size)
    while (!(after = lane.read(&given.out[lane.block() + 1]))) co_await lane.wait(SPIN);
  lane.write(&given.out[lane.block()], after + 1);
}

KERNEL(two_barriers) {
  lane.at(given.n && lane.index() == 7 ? 2 : 1);
  co_await lane.wait(BARRIER);
}

// Neighbours exchange through shared memory. With `n`, only the lanes of each parity wait for one another.
KERNEL(swap_with_neighbour) {
  lane.write(&lane.shared()[lane.index()], lane.index());
  co_await lane.wait(WARP, 0, given.n ? 0x55555555u << lane.index() % 2 : 3u << (lane.index() & 30));
  lane.write(&given.out[lane.index()], lane.read(&lane.shared()[lane.index() ^ 1]));
}

// All blocks store the same number, or with `n` each its own.
KERNEL(store_in_one_cell) {
  lane.write(&given.out[3], given.n ? lane.block() + 1 : 9);
  co_return;
}

KERNEL(count_threads) {
  lane.add(given.out, 1);
  if (given.n && lane.index() == 1) lane.read(given.out);
  co_return;
}

// One thread stores the second word, and another the byte at `n`.
KERNEL(word_and_byte) {
  if (lane.index() == 0) lane.write(&given.out[1], -1);
  else lane.write(reinterpret_cast<int8_t*>(given.out) + given.n, 5);
  co_return;
}

// One thread stores 3,000 bytes at once, and another reads the byte at `n`.
KERNEL(long_store) {
  static const char zeros[3000] = {};
  if (lane.index() == 0) lane.tell(WRITE | 1 << 8, given.out, sizeof zeros, zeros);
  else lane.read(reinterpret_cast<int8_t*>(given.out) + given.n);
  co_return;
}

// With `n`, the last block relies on what an earlier one left in shared memory.
KERNEL(read_shared) {
  lane.at(1), lane.tell(SHARED, lane.shared(), 16);
  if (!given.n || lane.block() + 1 < given.size) lane.write(&lane.shared()[2], 7);
  co_await lane.wait(BARRIER);
  lane.at(2), lane.write(&given.out[lane.block()], lane.read(&lane.shared()[2]));
}

KERNEL(read_local) {
  int32_t own[4] = {};
  lane.at(1), lane.tell(LOCAL, own, sizeof own);
  lane.write(&own[1], 7);
  lane.at(2), lane.write(given.out, lane.read(&own[given.n]));
  co_return;
}

KERNEL(read_at_byte) {
  lane.tell(READ | 4 << 8, reinterpret_cast<char*>(given.out) + given.n, 4);
  co_return;
}

KERNEL(index_past_the_end) {
  const int64_t words[] = {11, given.n, given.size};
  if (given.n >= given.size) lane.tell(INDEX, nullptr, sizeof words, words);
  given.out[0] = 1;
  co_return;
}

// The last block passes a number to the first, behind a flag. With `n`, it leaves out the fence.
KERNEL(pass_behind_flag) {
  int32_t *number = &given.out[0], *flag = &given.out[1];
  if (lane.block() == 1) {
    lane.write(number, 42);
    if (!given.n) lane.tell(FENCE);
    lane.write(flag, 1);
  } else {
    while (!lane.read(flag, FLAG)) co_await lane.wait(SPIN);
    lane.write(&given.out[2], lane.read(number));
  }
}
