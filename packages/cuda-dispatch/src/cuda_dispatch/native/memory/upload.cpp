#include "memory/upload.h"

#include <algorithm>
#include <mutex>

#include "driver.h"

namespace {

constexpr size_t PIECE = 2 << 20, PIECES = 2, FEWEST_BYTES = 16 << 20;
constexpr unsigned PORTABLE = 1;

bool is_pageable(const void* address) {
  int memory_type_key = 2;
  unsigned memory_type = 0;
  void* answer = &memory_type;
  return !driver.cuPointerGetAttributes(1, &memory_type_key, &answer, address) && !memory_type;
}

// One piece crosses the bus while the next is being filled.
int upload_through(char* buffers, char* target, const char* source, size_t bytes) {
  void* emptied[PIECES] = {};
  int code = 0;
  for (size_t done = 0, turn = 0; !code && done < bytes; done += PIECE, turn = (turn + 1) % PIECES) {
    size_t size = std::min(PIECE, bytes - done);
    code = emptied[turn] ? driver.cuEventSynchronize(emptied[turn]) : driver.cuEventCreate(&emptied[turn], NO_TIMING);
    if (code) break;
    std::memcpy(buffers + turn * PIECE, source + done, size);
    code = driver.cuMemcpyAsync(target + done, buffers + turn * PIECE, size, driver.default_stream);
    if (!code) code = driver.cuEventRecord(emptied[turn], driver.default_stream);
  }
  for (void* event : emptied)
    if (event) driver.cuEventSynchronize(event), driver.cuEventDestroy(event);
  return code;
}

}  // namespace

bool EarlyUploads::suit(const void* source, size_t bytes) {
  return bytes < FEWEST_BYTES && is_legacy(driver.default_stream) && is_pageable(source);
}

int EarlyUploads::send(void* target, const void* source, size_t bytes) {
  if (int code = driver.cuMemcpyHtoD(target, source, bytes)) return code;
  RelaxedCapture relaxed;
  void *made, *none = nullptr;
  if (!event_ && !driver.cuEventCreate(&made, NO_TIMING) && !event_.compare_exchange_strong(none, made))
    driver.cuEventDestroy(made);
  if (!event_ || driver.cuEventRecord(event_, LEGACY_STREAM)) return driver.cuStreamSynchronize(LEGACY_STREAM);
  sent_++;
  return 0;
}

void EarlyUploads::land() {
  uint64_t sent = sent_;
  if (sent == landed_ || !driver.is_gpu()) return;
  // The wait fails only in a context that is lost, which the next call to the driver reports.
  Py_BEGIN_ALLOW_THREADS
  RelaxedCapture relaxed;
  driver.cuEventSynchronize(event_);
  Py_END_ALLOW_THREADS
  landed_ = std::max(landed_, sent);
}

int queue_upload(void* target, const void* source, size_t bytes) {
  static std::mutex in_use;
  static void* buffers = nullptr;
  if (bytes >= FEWEST_BYTES && is_pageable(source)) {
    std::unique_lock lock(in_use, std::try_to_lock);
    RelaxedCapture relaxed;
    if (lock && !buffers && driver.cuMemHostAlloc(&buffers, PIECES * PIECE, PORTABLE)) buffers = nullptr;
    // A download that is still queued may be what fills the source.
    if (lock && buffers && !driver.cuStreamSynchronize(driver.default_stream))
      return upload_through((char*)buffers, (char*)target, (const char*)source, bytes);
  }
  return driver.cuMemcpyAsync(target, source, bytes, driver.default_stream);
}
