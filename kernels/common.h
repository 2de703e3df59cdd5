// Small things that every file uses. The library is built without a C library, so that one
// command builds it for every system in seconds.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

#define INLINE static inline __attribute__((always_inline))
#ifndef UNROLL  // The sanitisers' build leaves it empty, and compiles much sooner.
#define UNROLL _Pragma("clang loop unroll(full)")
#endif
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define copy_bytes __builtin_memcpy
#define fill_bytes __builtin_memset

INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

INLINE int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

INLINE int64_t round_up(int64_t count, int64_t size) { return divide_up(count, size) * size; }

// An address to prefetch. It may lie outside the buffer, which C forbids for a pointer.
INLINE uintptr_t address_after(const void *base, int64_t bytes) { return (uintptr_t)base + bytes; }

// Asks for a cache line to be brought into the cache. This never faults.
INLINE void prefetch(uintptr_t address) { __builtin_prefetch((const void *)address, 0, 3); }
