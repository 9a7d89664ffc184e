#include "python.h"
// Python's header must come first.
#include <thread>

#include "system.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <bitset>

static unsigned long main_thread;

bool learn_main_thread() {
  Owned threading(PyImport_ImportModule("threading"));
  Owned thread(threading ? PyObject_CallMethod(threading.get(), "main_thread", nullptr) : nullptr);
  Owned number(thread ? PyObject_GetAttrString(thread.get(), "ident") : nullptr);
  if (number) main_thread = PyLong_AsUnsignedLong(number.get());
  return !PyErr_Occurred();
}

bool is_main_thread() { return GetCurrentThreadId() == main_thread; }

// A mask covers one group of at most 64 cores, so it counts only where it leaves some out.
unsigned usable_cores() {
  DWORD_PTR allowed, all;
  bool is_limited = GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed != all;
  return is_limited ? unsigned(std::bitset<64>(allowed).count()) : std::thread::hardware_concurrency();
}

int64_t coarse_milliseconds() { return GetTickCount64(); }

// The shortest sleep can last 16 ms.
void nap(std::chrono::duration<double>) { std::this_thread::yield(); }

bool after_fork_in_child(void (*)()) { return true; }

#else
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

bool learn_main_thread() { return true; }

bool is_main_thread() { return syscall(SYS_gettid) == getpid(); }

unsigned usable_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) ? std::thread::hardware_concurrency() : CPU_COUNT(&allowed);
}

int64_t coarse_milliseconds() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

void nap(std::chrono::duration<double> time) { std::this_thread::sleep_for(time); }

bool after_fork_in_child(void (*handler)()) { return pthread_atfork(nullptr, nullptr, handler) == 0; }

#endif
