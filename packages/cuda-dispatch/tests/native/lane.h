// Lets a C++ coroutine be a kernel of the CPU device: it waits and reports as compiled code does.
#pragma once
#include <coroutine>
#include <cstdlib>

#include "checker/checker.h"
#include "cpu/block.h"

constexpr uint64_t STATIC_SHARED_BYTES = 4096;
constexpr uint32_t ALL_LANES = ~0u;

// As the `kernel` fixture packs them.
struct Parameters {
  int32_t* out;
  int64_t size, stride, other[3];
  int32_t n;
};

struct Lane {
  Thread* thread;

  int index() const { return thread->tid[0] + thread->ntid[0] * (thread->tid[1] + thread->ntid[1] * thread->tid[2]); }
  int count() const { return thread->ntid[0] * thread->ntid[1] * thread->ntid[2]; }
  int block() const { return thread->ctaid[0]; }
  int32_t* shared() const { return reinterpret_cast<int32_t*>(thread->shared); }

  // Says which statement is running. Its line is its site too.
  void at(uint64_t line) const { thread->place = line << 32 | line << 16 | line; }

  void tell(uint64_t event, void* address = nullptr, uint64_t size = 0, const void* value = nullptr) const {
    thread->check(thread, event, static_cast<char*>(address), size, value);
  }

  template <typename Item>
  Item read(Item* address, Event event = READ) const {
    tell(event | sizeof(Item) << 8, address, sizeof(Item));
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);
  }

  template <typename Item>
  void write(Item* address, std::type_identity_t<Item> value) const {
    tell(WRITE | sizeof(Item) << 8, address, sizeof(Item), &value);
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);
  }

  void add(int32_t* address, int32_t value) const {
    __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);
    tell(ATOMIC | 1 << 8, address, sizeof value);
  }

  // To be awaited.
  std::suspend_always wait(Wait reason, uint64_t offer = 0, uint32_t mask = 0) const {
    thread->wait = reason, thread->value = offer, thread->mask = mask;
    return {};
  }
};

// The block owns the frames, so nothing destroys or frees them.
struct Kernel {
  struct promise_type {
    Thread* thread;

    promise_type(Lane lane, const Parameters&) : thread(lane.thread) {}
    static void* operator new(size_t bytes, Lane lane, const Parameters&) {
      return lane.thread->allocate(lane.thread, bytes);
    }
    static void operator delete(void*) {}

    Kernel get_return_object() {
      thread->frame = std::coroutine_handle<promise_type>::from_promise(*this).address();
      return {};
    }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() { thread->wait = EXITED; }
    void unhandled_exception() { std::abort(); }
  };
};

using Body = Kernel(Lane, const Parameters&);

template <Body body>
void start(const void* parameters, Thread* thread) {
  Lane lane{thread};
  lane.at(0), lane.tell(BEGIN);
  body(lane, *static_cast<const Parameters*>(parameters));
}

inline void resume(void* frame) { std::coroutine_handle<>::from_address(frame).resume(); }

// Exports a function handle under `name`. The body that follows has `lane` and `given`.
#define KERNEL(name)                                                                  \
  static Body name##_body;                                                            \
  extern "C" const HostKernel name{STATIC_SHARED_BYTES, start<name##_body>, resume}; \
  static Kernel name##_body(Lane lane, const Parameters& given)
