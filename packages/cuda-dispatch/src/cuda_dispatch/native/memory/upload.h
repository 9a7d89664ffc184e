// Copies from pageable memory that are faster than queueing one and waiting for it.
#pragma once
#include <atomic>
#include <cstddef>
#include <cstdint>

// Queues the copy on the default stream, a large one through pinned buffers of our own. Needs no GIL.
int queue_upload(void* target, const void* source, size_t bytes);

// Small uploads of one context that return while their last bytes are still on the way. Work on the legacy
// stream comes after them. Anything else that can see the target must call `land` first.
class EarlyUploads {
 public:
  // These two need no GIL. `send` returns the driver's code, once earlier work is done and the source is read.
  static bool suit(const void* source, size_t bytes);
  int send(void* target, const void* source, size_t bytes);

  void land();  // may let other threads run

 private:
  std::atomic<void*> event_{nullptr};  // behind the latest upload
  std::atomic<uint64_t> sent_{0};
  uint64_t landed_ = 0;
};
