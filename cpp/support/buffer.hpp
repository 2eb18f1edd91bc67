#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <type_traits>

#include "support/range.hpp"

namespace hamsi {

// Memory that starts on a cache line and is released with std::free. Throws std::bad_alloc.
void* allocate_aligned(Index count, std::size_t bytes_each);

// A fixed-size aligned array. It starts uninitialized, so that the threads that fill it also
// share its page faults, and a buffer that is never used costs no memory.
template <class T>
  requires std::is_trivially_copyable_v<T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size)
      : data_(static_cast<T*>(allocate_aligned(size, sizeof(T)))), size_(size) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] T* data() { return data_.get(); }
  [[nodiscard]] const T* data() const { return data_.get(); }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] T* end() { return data() + size_; }
  [[nodiscard]] const T* end() const { return data() + size_; }
  T& operator[](Index index) { return data()[index]; }
  const T& operator[](Index index) const { return data()[index]; }

 private:
  struct Release {
    void operator()(T* memory) const { std::free(memory); }
  };
  std::unique_ptr<T, Release> data_;
  Index size_ = 0;
};

}  // namespace hamsi
