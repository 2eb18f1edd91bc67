#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace hamsi {

// While it lives, this thread treats denormals as zero. A penalty drives unneeded factors toward
// zero, and arithmetic on denormals can be a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals() { write_mode(saved_ | kFlushBits); }
  ~FlushDenormals() { write_mode(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#ifdef __x86_64__
  using Mode = unsigned;
  static constexpr Mode kFlushBits = 0x8040;  // MXCSR: flush to zero, denormals are zero
  static Mode read_mode() { return _mm_getcsr(); }
  static void write_mode(Mode mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
  using Mode = std::uint64_t;
  static constexpr Mode kFlushBits = Mode{1} << 24U;  // FPCR.FZ
  static Mode read_mode() {
    Mode mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write_mode(Mode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "hamsi supports x86-64 and 64-bit Arm"
#endif
  Mode saved_ = read_mode();
};

}  // namespace hamsi
