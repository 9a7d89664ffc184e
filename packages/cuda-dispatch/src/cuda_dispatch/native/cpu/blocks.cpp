#include "cpu/blocks.h"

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
#include "system.h"

namespace {

constexpr size_t MOST_RESIDENT_BLOCKS = 512;  // what the CPU device's attributes promise a cooperative launch
constexpr unsigned MOST_SHARES = 64;
constexpr int OUT_OF_MEMORY = 2, LAUNCH_FAILED = 719;

struct Grid {
  const HostKernel& kernel;
  const void* parameters;
  Thread launch;
  uint64_t blocks, batch;
  Checker* checker;
  unsigned shares;  // a core starts on its own share of the blocks, whose data its cache may still hold
  std::atomic<uint64_t> next{0}, taken[MOST_SHARES]{};
  std::atomic<int> error{0};
  std::atomic<bool> interrupted{false};

  void work(Runner& runner, unsigned core = 0) {
    try {
      kernel.resume ? run_interleaved(runner) : run_in_turn(runner, core);
    } catch (const std::bad_alloc&) {
      error = OUT_OF_MEMORY, interrupted = true;
    } catch (const Fault& fault) {
      next = taken[0] = blocks, checker->report(fault);  // blocks that have begun go on, and may have an earlier fault
    } catch (const Interrupted&) {
    }
  }

  void run_in_turn(Runner& runner, unsigned core) {
    Block block(kernel, parameters, launch, runner, checker);
    uint64_t size = (blocks + shares - 1) / shares;
    for (unsigned turn = 0; turn < shares; turn++) {
      uint64_t share = (core + turn) % shares, start = share * size, end = std::min(start + size, blocks);
      for (uint64_t first; (first = start + taken[share].fetch_add(batch)) < end;)
        for (uint64_t index = first; index < std::min(first + batch, end); index++)
          block.begin(index), block.advance();
    }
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

// To wake a thread takes as long as a short launch does, so one that has nothing to do first lingers.
template <typename Condition>
void linger_until(Condition holds) {
  auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (!holds() && std::chrono::steady_clock::now() < end) continue;
}

// No lock guards this, since a fork could copy it held. Threads do not survive a fork, so a child starts anew.
class Workers;
std::atomic<Workers*> current_workers{nullptr};
[[maybe_unused]] const bool watches_forks = after_fork_in_child([] { current_workers = nullptr; });

// The other cores. They live until the process ends, asleep between launches.
class Workers {
 public:
  static Workers& get() {
    Workers* workers = current_workers;
    if (workers) return *workers;
    auto made = std::make_unique<Workers>();
    return current_workers.compare_exchange_strong(workers, made.get()) ? *made.release() : *workers;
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
    linger_until([&] { return !busy_; });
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
  void start() {
    try {
      for (unsigned core = 1; core < cores_; core++) std::thread([this, core] { serve(core); }).detach();
    } catch (const std::system_error&) {
      // With fewer threads a launch is slower, and still right.
    }
  }

  void serve(unsigned core) {
    std::unique_lock lock(mutex_);
    for (uint64_t seen = 0;;) {
      wake_.wait(lock, [&] { return grid_ && launches_ != seen; });
      Grid& grid = *grid_;
      seen = launches_, busy_++;
      lock.unlock();
      Runner runner(grid.interrupted, false);
      grid.work(runner, core);
      lock.lock();
      if (!--busy_) done_.notify_one();
      lock.unlock();
      linger_until([&] { return launches_ != seen; });
      lock.lock();
    }
  }

  const unsigned cores_ = usable_cores();
  std::atomic<unsigned> busy_{0};  // this and launches_ change only under the mutex
  std::once_flag started_;
  std::atomic<bool> in_use_{false};
  std::mutex mutex_;
  std::condition_variable wake_, done_;
  Grid* grid_ = nullptr;
  std::atomic<uint64_t> launches_{0};
};

}  // namespace

int launch_on_cpu(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, void*, void**, void** extra) {
  uint32_t grid_barrier = 0;
  Thread launch{{}, {}, {block_x, block_y, block_z}, {grid_x, grid_y, grid_z}};
  launch.dynamic_shared_bytes = shared_bytes, launch.grid_barrier = &grid_barrier;
  Workers& workers = Workers::get();
  uint64_t blocks = uint64_t(grid_x) * grid_y * grid_z;
  Checker* checker = std::exchange(next_checker, nullptr);
  unsigned shares = checker ? 1 : std::clamp(workers.cores(), 1u, MOST_SHARES);  // a checker finds faults in order
  Grid grid{*static_cast<HostKernel*>(function), extra ? extra[1] : nullptr, launch, blocks,
            blocks / (32 * workers.cores()) + 1, checker, shares};
  workers.run(grid);
  std::fflush(stdout);
  // After an interruption, the signal handler's exception is set.
  return grid.error ? grid.error.load() : grid.interrupted ? LAUNCH_FAILED : 0;
}
