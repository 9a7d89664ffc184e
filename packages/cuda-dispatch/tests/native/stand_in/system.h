// What the stand-in needs of Linux or Windows.
#pragma once
#include <cstdlib>

constexpr size_t BLOCK_ALIGNMENT = 512;

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <malloc.h>
#include <windows.h>

inline void* own_function(const char* name) { return (void*)GetProcAddress(GetModuleHandleA("nvcuda.dll"), name); }
inline void* allocate_block(size_t size) { return _aligned_malloc(size, BLOCK_ALIGNMENT); }
inline void free_block(void* address) { _aligned_free(address); }

inline bool is_writable(char* address) {
  MEMORY_BASIC_INFORMATION region;
  return VirtualQuery(address, &region, sizeof region) && region.Protect & (PAGE_READWRITE | PAGE_WRITECOPY);
}

#else
#include <dlfcn.h>
#include <unistd.h>

inline void* own_function(const char* name) {
  static void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return dlsym(library, name);
}

inline void* allocate_block(size_t size) {
  return std::aligned_alloc(BLOCK_ALIGNMENT, (size + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT);
}

inline void free_block(void* address) { std::free(address); }

// Passes a byte through a pipe and back to its place, which fails without a signal if that is read-only.
inline bool is_writable(char* address) {
  int ends[2];
  if (pipe(ends)) return false;
  bool writable = write(ends[1], address, 1) == 1 && read(ends[0], address, 1) == 1;
  close(ends[0]);
  close(ends[1]);
  return writable;
}

#endif
