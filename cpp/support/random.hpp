#pragma once

#include <bit>
#include <cstdint>
#include <numbers>

#include "support/range.hpp"

namespace hamsi {

// A counter-based generator: draw i depends on the key and on i alone, so any thread can make any
// draw, and there is no state to save. It is SplitMix64 (Steele, Lea and Flood, 2014).
class RandomKey {
 public:
  explicit RandomKey(std::uint64_t seed = 0) : seed_(seed) {}

  // False for the default key, which stands for no randomness where that is a choice.
  [[nodiscard]] bool is_set() const { return seed_ != 0; }

  [[nodiscard]] std::uint64_t bits(Index counter) const {
    std::uint64_t z = seed_ + (static_cast<std::uint64_t>(counter) + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31U);
  }

  // A key whose draws are independent of this one's.
  [[nodiscard]] RandomKey child(Index counter) const { return RandomKey(~bits(counter)); }

  // Uniform on [0, bound), for a bound below 2^32.
  [[nodiscard]] Index below(Index counter, Index bound) const {
    return static_cast<Index>(((bits(counter) >> 32U) * static_cast<std::uint64_t>(bound)) >> 32U);
  }

  // Nearly normal, with mean 0 and variance 1: the sum of four uniforms, which vectorizes.
  [[nodiscard]] float normal(Index counter) const {
    const std::uint64_t draw = bits(counter);
    const std::uint64_t pairs = (draw & 0xFFFF0000FFFFU) + ((draw >> 16U) & 0xFFFF0000FFFFU);
    const auto sum = static_cast<std::int32_t>(pairs + (pairs >> 32U));
    return static_cast<float>(sum - 2 * 0xFFFF) * (std::numbers::sqrt3_v<float> / 0xFFFF);
  }

 private:
  std::uint64_t seed_;
};

// A random order of [0, size) that takes no memory: a keyed bijection on the enclosing power of
// two, repeated until it lands in range (cycle walking; Black and Rogaway, 2002).
class Permutation {
 public:
  Permutation(Index size, RandomKey key)
      : size_(size),
        mask_(std::bit_ceil(size_) - 1),
        shift_(static_cast<unsigned>(std::bit_width(mask_)) / 2 + 1),
        keys_{key.bits(0), key.bits(1), key.bits(2)} {}

  Index operator[](Index position) const {
    auto value = static_cast<std::uint64_t>(position);
    do {
      for (const std::uint64_t key : keys_) {
        value = (value * (key | 1U) + (key >> 32U)) & mask_;
        value ^= value >> shift_;
      }
    } while (value >= size_);
    return static_cast<Index>(value);
  }

 private:
  std::uint64_t size_;
  std::uint64_t mask_;
  unsigned shift_;
  std::uint64_t keys_[3];
};

}  // namespace hamsi
