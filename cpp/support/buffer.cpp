#include "support/buffer.hpp"

#include <sys/mman.h>

#include <new>

namespace hamsi {

void* allocate_aligned(std::size_t bytes) {
  constexpr std::size_t kCacheLine = 64;
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  // One huge page is cleared in about the time of a hundred small page faults.
  const bool large = bytes >= kHugePage / 4;
  const std::size_t alignment = large ? kHugePage : kCacheLine;
  const std::size_t padded = (bytes / alignment + 1) * alignment;
  void* memory = std::aligned_alloc(alignment, padded);
  if (memory == nullptr) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (large) madvise(memory, padded, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace hamsi
