// What the stand-in driver knows: streams, the order of their work, and blocks of memory.
//
// Kernels do nothing and copies happen at once. Each launch or copy gets a number, and records the earlier
// work that CUDA promises to finish first. Work counts as done only once the host has waited for it.
#pragma once
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <vector>

enum Result {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  INVALID_CONTEXT = 201,
  INVALID_HANDLE = 400,
  NOT_READY = 600,
  LAUNCH_OUT_OF_RESOURCES = 701,
  PEER_ACCESS_ALREADY_ENABLED = 704,
  ALREADY_REGISTERED = 712,
  NOT_REGISTERED = 713,
  CAPTURE_UNSUPPORTED = 900,
  CAPTURE_ISOLATION = 905,
  CAPTURE_IMPLICIT = 906,
};

constexpr int MOST_DEVICES = 8, NO_DEVICE = -1;
constexpr double USUAL_MILLISECONDS = 1.0 / 16;

using Past = std::set<int>;  // numbers of work

inline void extend(Past& past, const Past& more) { past.insert(more.begin(), more.end()); }

struct Stream {
  int device;
  bool blocking;  // ordered with its device's legacy stream
  bool capturing = false;
  Past past;
};

struct Event {
  int device;
  bool captured = false;
  Past past;
};

struct Function {
  int device;
  std::map<int, int> attributes;
};

enum class Place { Host = 1, Device = 2 };

struct Block {
  size_t size;
  int device;
  Place place;
  bool managed;
};

struct Model {
  std::recursive_mutex lock;
  char contexts[MOST_DEVICES];  // a context's handle is the address of one of these
  std::vector<Stream*> streams;
  std::vector<Past> work;  // what each piece of work follows
  std::vector<double> milliseconds;  // what each takes
  Past done;
  std::vector<Past> done_when_queued;
  std::map<const char*, Block> blocks;

  Stream* make_stream(int device, bool blocking) {
    streams.push_back(new Stream{device, blocking});
    return streams.back();
  }

  Stream* legacy_stream(int device) {
    if (!legacy_[device]) legacy_[device] = make_stream(device, true);
    return legacy_[device];
  }

  // Whatever is put on a stream follows what the host has waited for, and the legacy stream's implicit order.
  Stream* catch_up(Stream* stream) {
    Stream* legacy = legacy_stream(stream->device);
    extend(stream->past, done);
    if (stream == legacy) {
      for (Stream* other : streams)
        if (other != legacy && other->device == legacy->device && other->blocking) extend(legacy->past, other->past);
    } else if (stream->blocking) {
      extend(stream->past, legacy->past);
    }
    return stream;
  }

  bool waits_for_a_capture(Stream* stream) {
    if (stream != legacy_stream(stream->device)) return false;
    for (Stream* other : streams)
      if (other->device == stream->device && other->blocking && other->capturing) return true;
    return false;
  }

  void queue(Stream* stream, double duration = USUAL_MILLISECONDS) {
    milliseconds.push_back(duration);
    work.push_back(catch_up(stream)->past);
    done_when_queued.push_back(done);
    stream->past.insert(work.size() - 1);
  }

  bool is_done(const Past& past) const {
    for (int number : past)
      if (!done.count(number)) return false;
    return true;
  }

  const Block* block_around(const void* address) const {
    auto after = blocks.upper_bound(static_cast<const char*>(address));
    if (after == blocks.begin()) return nullptr;
    const auto& [start, block] = *--after;
    return address < start + block.size ? &block : nullptr;
  }

 private:
  Stream* legacy_[MOST_DEVICES] = {};
};

inline Model& model = *new Model;  // never destroyed, since Python calls the driver while it exits
inline thread_local int current_device = NO_DEVICE;

inline int setting(const char* name) { return std::atoi(std::getenv(name)); }

// The handles 0 and 1 are the current device's legacy stream, and 2 is the thread's own stream there.
inline Stream* stream_of(void* handle) {
  static thread_local Stream* per_thread[MOST_DEVICES];
  switch (uintptr_t(handle)) {
    case 0:
    case 1: return model.legacy_stream(current_device);
    case 2:
      if (!per_thread[current_device]) per_thread[current_device] = model.make_stream(current_device, true);
      return per_thread[current_device];
    default: return static_cast<Stream*>(handle);
  }
}

// Runs the body of a driver function that needs a current context.
template <typename Body>
Result in_context(Body body) {
  std::lock_guard held(model.lock);
  return current_device == NO_DEVICE ? INVALID_CONTEXT : body();
}

template <typename Value, typename Given>
Result give(Value* out, Given value) {
  *out = value;
  return SUCCESS;
}
