// What standard C++17 lacks. Windows has one spelling for both of its compilers, so a MinGW build tests MSVC's.
#pragma once
#include <cstdint>

#ifdef _WIN32
#include <intrin.h>

#define ALWAYS_INLINE __forceinline
#define NEVER_INLINE __declspec(noinline)
#define SELDOM_CALLED __declspec(noinline)

// Neither of these takes zero.
inline unsigned lowest_bit(uint64_t bits) {
  unsigned long position;
  _BitScanForward64(&position, bits);
  return position;
}

inline unsigned highest_bit(uint64_t bits) {
  unsigned long position;
  _BitScanReverse64(&position, bits);
  return position;
}

inline bool sum_overflows(int64_t a, int64_t b, int64_t& sum) {
  sum = int64_t(uint64_t(a) + uint64_t(b));
  return ((a ^ sum) & (b ^ sum)) < 0;
}

inline bool product_overflows(int64_t a, int64_t b, int64_t& product) {
  int64_t high;
  product = _mul128(a, b, &high);
  return high != product >> 63;
}

#else

#define ALWAYS_INLINE [[gnu::always_inline]] inline
#define NEVER_INLINE [[gnu::noinline]]
#define SELDOM_CALLED [[gnu::noinline, gnu::cold]]

inline unsigned lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
inline unsigned highest_bit(uint64_t bits) { return 63 - __builtin_clzll(bits); }
inline bool sum_overflows(int64_t a, int64_t b, int64_t& sum) { return __builtin_add_overflow(a, b, &sum); }
inline bool product_overflows(int64_t a, int64_t b, int64_t& product) { return __builtin_mul_overflow(a, b, &product); }

#endif
