#include "support/buffer.hpp"

#include <sys/mman.h>

#include <new>

#include "support/sizes.hpp"

namespace hamsi {
namespace {

constexpr std::size_t kCacheLine = 64;

#ifdef HAMSI_SANITIZE
// Padding would hide an overrun.
void* allocate_bytes(std::size_t bytes) {
  void* memory = nullptr;
  return posix_memalign(&memory, kCacheLine, bytes) == 0 ? memory : nullptr;
}
#else
void* allocate_bytes(std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  // One huge page is cleared in about the time of a hundred small page faults.
  const bool large = bytes >= kHugePage / 4;
  const std::size_t alignment = large ? kHugePage : kCacheLine;
  const std::size_t padded = (bytes / alignment + 1) * alignment;
  void* memory = std::aligned_alloc(alignment, padded);
#ifdef MADV_HUGEPAGE
  if (large && memory != nullptr) madvise(memory, padded, MADV_HUGEPAGE);
#endif
  return memory;
}
#endif

}  // namespace

void* allocate_aligned(Index count, std::size_t bytes_each) {
  const bool possible = count >= 0 && count <= kMostNumbers;
  void* memory = possible ? allocate_bytes(count * bytes_each) : nullptr;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace hamsi
