#pragma once

namespace hamsi {

// Starts to fetch a cache line. Without the empty statement, GCC takes a function that only
// prefetches to have no effect, and deletes its calls.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

}  // namespace hamsi
