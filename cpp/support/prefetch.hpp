#pragma once

#include <algorithm>

#include "support/range.hpp"

namespace hamsi {

// Starts to fetch a cache line. Without the empty statement, GCC takes a function that only
// prefetches to have no effect, and deletes its calls.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

template <class T>
inline constexpr Index kPerCacheLine = 64 / sizeof(T);

// Starts to fetch `count` values that begin on a cache line, or that lie within one.
template <class T>
void prefetch_aligned(const T* begin, Index count) {
  for (Index at = 0; at < count; at += kPerCacheLine<T>) prefetch(begin + at);
}

// Starts to fetch `count` values that begin anywhere, up to 16 cache lines of them.
template <class T>
void prefetch_span(const T* begin, Index count) {
  prefetch_aligned(begin, std::min(count + kPerCacheLine<T> - 1, 16 * kPerCacheLine<T>));
}

}  // namespace hamsi
