#include "cpu/blocks.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "cpu/block.h"
#include "checker/checker.h"
#include "cpu/runner.h"

namespace {

constexpr size_t MOST_RESIDENT_BLOCKS = 512;  // what the CPU device's attributes promise a cooperative launch
constexpr int OUT_OF_MEMORY = 2, LAUNCH_FAILED = 719;

struct Grid {
  const HostKernel& kernel;
  const void* parameters;
  Thread launch;
  uint64_t blocks, batch;
  Checker* checker;
  std::atomic<uint64_t> next{0};
  std::atomic<int> error{0};
  std::atomic<bool> interrupted{false};

  void work(Runner& runner) {
    try {
      kernel.resume ? run_interleaved(runner) : run_in_turn(runner);
    } catch (const std::bad_alloc&) {
      error = OUT_OF_MEMORY, interrupted = true;
    } catch (const Fault& fault) {
      next = blocks, checker->report(fault);  // blocks that have begun go on, and may have an earlier fault
    } catch (const Interrupted&) {
    }
  }

  void run_in_turn(Runner& runner) {
    Block block(kernel, parameters, launch, runner, checker);
    for (uint64_t first; (first = next.fetch_add(batch)) < blocks;)
      for (uint64_t index = first; index < std::min(first + batch, blocks); index++)
        block.begin(index), block.advance();
  }

  bool begin_next(Block& block) {
    uint64_t index = next++;
    if (index < blocks) block.begin(index);
    return index < blocks;
  }

  // A block may wait for one that has not begun, so while none ends, twice as many become resident.
  void run_interleaved(Runner& runner) {
    std::vector<std::unique_ptr<Block>> resident;
    for (size_t wanted = 1;;) {
      while (resident.size() < wanted && next < blocks) {
        resident.push_back(std::make_unique<Block>(kernel, parameters, launch, runner, checker));
        if (!begin_next(*resident.back())) resident.pop_back();
      }
      if (resident.empty()) return;
      bool any_ended = false;
      for (auto& block : resident) {
        if (!block->advance()) continue;
        any_ended = true;
        if (!begin_next(*block)) block.reset();
      }
      resident.erase(std::remove(resident.begin(), resident.end(), nullptr), resident.end());
      if (!any_ended) wanted = std::min(2 * wanted, MOST_RESIDENT_BLOCKS), std::this_thread::yield();
    }
  }
};

// The other cores. They live until the process ends, asleep between launches.
class Workers {
 public:
  static Workers& get() {
    static Workers* workers = [] {
      // Threads do not survive a fork, and the parent's locks may be held.
      pthread_atfork(nullptr, nullptr, [] { workers = new Workers; });
      return new Workers;
    }();
    return *workers;
  }

  unsigned cores() const { return cores_; }

  void run(Grid& grid) {
    Runner runner(grid.interrupted, true);
    bool alone = grid.blocks == 1 || (grid.checker && grid.checker->serial);
    if (alone || in_use_.exchange(true)) return grid.work(runner);
    std::call_once(started_, [&] { start(); });
    std::unique_lock lock(mutex_);
    grid_ = &grid, launches_++;
    lock.unlock();
    wake_.notify_all();
    grid.work(runner);
    lock.lock();
    grid_ = nullptr;
    while (!done_.wait_for(lock, std::chrono::milliseconds(20), [&] { return !busy_; })) {
      lock.unlock();
      try {
        runner.poll();
      } catch (const Interrupted&) {
        // The other cores stop at their next polls.
      }
      lock.lock();
    }
    in_use_ = false;
  }

 private:
  Workers() {
    cpu_set_t allowed;
    cores_ = sched_getaffinity(0, sizeof allowed, &allowed) ? std::thread::hardware_concurrency() : CPU_COUNT(&allowed);
  }

  void start() {
    try {
      for (unsigned core = 1; core < cores_; core++) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // With fewer threads a launch is slower, and still right.
    }
  }

  void serve() {
    std::unique_lock lock(mutex_);
    for (uint64_t seen = 0;;) {
      wake_.wait(lock, [&] { return grid_ && launches_ != seen; });
      Grid& grid = *grid_;
      seen = launches_, busy_++;
      lock.unlock();
      Runner runner(grid.interrupted, false);
      grid.work(runner);
      lock.lock();
      if (!--busy_) done_.notify_one();
    }
  }

  unsigned cores_, busy_ = 0;
  std::once_flag started_;
  std::atomic<bool> in_use_{false};
  std::mutex mutex_;
  std::condition_variable wake_, done_;
  Grid* grid_ = nullptr;
  uint64_t launches_ = 0;
};

}  // namespace

int launch_on_cpu(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, void*, void**, void** extra) {
  uint32_t grid_barrier = 0;
  Thread launch{{}, {}, {block_x, block_y, block_z}, {grid_x, grid_y, grid_z}};
  launch.dynamic_shared_bytes = shared_bytes, launch.grid_barrier = &grid_barrier;
  Workers& workers = Workers::get();
  uint64_t blocks = uint64_t(grid_x) * grid_y * grid_z;
  Grid grid{*static_cast<HostKernel*>(function), extra ? extra[1] : nullptr, launch, blocks,
            blocks / (32 * workers.cores()) + 1, std::exchange(next_checker, nullptr)};
  workers.run(grid);
  std::fflush(stdout);
  // After an interruption, the signal handler's exception is set.
  return grid.error ? grid.error.load() : grid.interrupted ? LAUNCH_FAILED : 0;
}
