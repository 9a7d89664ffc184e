#include "cpu/block.h"

#include <algorithm>

#include "checker/watch.h"

constexpr unsigned WARP_SIZE = 32;

Block::Block(const HostKernel& kernel, const void* parameters, const Thread& launch, Runner& runner, Checker* checker)
    : kernel_(kernel), parameters_(parameters), runner_(runner) {
  const uint64_t* shape = launch.ntid;
  threads_.assign(kernel.resume ? shape[0] * shape[1] * shape[2] : 1, launch);
  offers_.resize(threads_.size() + WARP_SIZE);
  uint64_t static_lines = kernel.static_shared_bytes / sizeof(Line) + 1;
  shared_.reset(new Line[static_lines + launch.dynamic_shared_bytes / sizeof(Line) + 1]());
  for (uint32_t i = 0; i < threads_.size(); i++) {
    Thread& thread = threads_[i];
    uint32_t width = shape[0], height = shape[1];
    thread.tid[0] = i % width, thread.tid[1] = i / width % height, thread.tid[2] = i / width / height;
    thread.laneid = i % WARP_SIZE, thread.lanes = &offers_[i - thread.laneid];
    thread.shared = shared_[0].bytes, thread.dynamic_shared = shared_[static_lines].bytes;
    thread.allocate = allocate_frame, thread.block = this;
    thread.fuel = fuel_, thread.poll = poll, thread.check = check;
  }
  if (checker)
    watch_ = std::make_unique<Watch>(*checker, threads_.data(), threads_.size(), uintptr_t(threads_[0].shared),
                                     uintptr_t(threads_[0].dynamic_shared) + launch.dynamic_shared_bytes);
}

Block::~Block() = default;

void Block::poll(void* block) {
  Runner& runner = static_cast<Block*>(block)->runner_;
  runner.from_kernel([&] { runner.poll(); });
}

void Block::check(Thread* thread, uint64_t event, char* address, uint64_t size, const void* value) {
  Block& block = *static_cast<Block*>(thread->block);
  if (block.watch_ && !block.watch_->took_quickly(*thread, event, uintptr_t(address), size))
    block.check_slowly(thread, event, address, size, value);
}

NEVER_INLINE
void Block::check_slowly(Thread* thread, uint64_t event, char* address, uint64_t size, const void* value) {
  runner_.from_kernel([&] { watch_->on_event(*thread, event, address, size, value); });
}

// Every frame of one kernel has the same size, which only its code knows.
void* Block::allocate_frame(Thread* thread, uint64_t bytes) {
  Block& block = *static_cast<Block*>(thread->block);
  uint64_t lines = (bytes + sizeof(Line) - 1) / sizeof(Line);
  if (!block.frames_) block.runner_.from_kernel([&] { block.frames_.reset(new Line[lines * block.threads_.size()]); });
  return &block.frames_[lines * (thread - block.threads_.data())];
}

void Block::begin(uint64_t index) {
  const uint64_t* grid = threads_[0].nctaid;
  uint64_t position[] = {index % grid[0], index / grid[0] % grid[1], index / grid[0] / grid[1]};
  for (Thread& thread : threads_) {
    std::copy_n(position, 3, thread.ctaid);
    thread.wait = READY, thread.frame = nullptr;
  }
  if (watch_) watch_->begin(index);
}

bool Block::release_lanes(Thread* warp, unsigned size, bool incomplete_too) {
  bool released = false;
  for (unsigned lane = 0; lane < size; lane++) {
    Wait wait = warp[lane].wait;
    if (wait != WARP && wait != CONVERGED) continue;
    if (watch_ && wait == WARP) watch_->require_own_lane(warp[lane]);
    uint64_t mask = warp[lane].mask, came = 0, missing = 0;
    for (unsigned other = 0; other < size; other++) {
      bool named = wait == CONVERGED || mask >> other & 1 || other == lane;
      if (named && warp[other].wait == wait && warp[other].mask == mask) came |= 1ull << other;
      else if (named && wait == WARP && warp[other].wait != EXITED) missing |= 1ull << other;
    }
    if (missing && !incomplete_too) continue;
    if (watch_ && wait == WARP) watch_->release_lanes(warp[lane], came, missing);
    for (unsigned other = 0; other < size; other++)
      if (came >> other & 1) warp->lanes[other] = warp[other].value, warp[other].mask = came, warp[other].wait = READY;
    released = true;
  }
  return released;
}

inline void Block::run_thread(Thread& thread) {
  thread.fuel = fuel_;
  thread.frame ? kernel_.resume(thread.frame) : kernel_.run(parameters_, &thread);
  fuel_ = thread.fuel;
}

// Runs the lanes that are furthest behind, until each waits for something else.
void Block::take_turns(Thread* warp, uint32_t lanes) {
  while (lanes) {
    uint64_t earliest = UINT64_MAX;
    for (uint32_t rest = lanes; rest; rest &= rest - 1) earliest = std::min(earliest, warp[lowest_bit(rest)].value);
    for (uint32_t rest = lanes; rest; rest &= rest - 1) {
      Thread& thread = warp[lowest_bit(rest)];
      if (thread.value == earliest) run_thread(thread);
      if (thread.wait != TURN) lanes &= ~(1u << lowest_bit(rest));
    }
  }
}

void Block::run_warp(Thread* warp, unsigned size) {
  for (bool more = true; more;) {
    bool exchanging = false;
    uint32_t turning = 0;
    for (Thread* thread = warp; thread < warp + size; thread++) {
      if (thread->wait == READY) run_thread(*thread);
      exchanging |= thread->wait == WARP || thread->wait == CONVERGED;
      turning |= uint32_t(thread->wait == TURN) << (thread - warp);
    }
    take_turns(warp, turning);
    more = (exchanging || turning) && release_lanes(warp, size, false);
  }
}

bool Block::advance() {
  bool ended = runner_.into_kernel([&] { return run_threads(); });
  if (watch_ && ended) watch_->end();
  return ended;
}

bool Block::run_threads() {
  runner_.count_turn();
  if (!kernel_.resume) return kernel_.run(parameters_, threads_.data()), true;
  auto each_warp = [&](auto action) {
    for (size_t first = 0; first < threads_.size(); first += WARP_SIZE)
      action(&threads_[first], std::min<size_t>(WARP_SIZE, threads_.size() - first));
  };
  for (;;) {
    each_warp([&](Thread* warp, unsigned size) { run_warp(warp, size); });
    uint64_t exited = 0, arrived = 0, spinning = 0, sum = 0;
    for (Thread& thread : threads_) {
      exited += thread.wait == EXITED;
      if (thread.wait == BARRIER) arrived++, sum += thread.value;
      if (thread.wait == SPIN) spinning++, thread.wait = READY;
    }
    if (spinning || exited == threads_.size()) return !spinning;
    if (exited + arrived < threads_.size()) {
      // A mask names lanes that will never come. That is undefined, and must not hang the process.
      each_warp([&](Thread* warp, unsigned size) { release_lanes(warp, size, true); });
      continue;
    }
    if (watch_) watch_->release_barrier();
    runner_.count_turn();
    for (Thread& thread : threads_)
      if (thread.wait == BARRIER) thread.wait = READY, thread.value = sum, thread.mask = arrived;
  }
}
