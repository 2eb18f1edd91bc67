#include "objectives/network/dropout.hpp"

#include <cstdint>

namespace hamsi::network {

void apply_dropout(float rate, RandomKey key, Index example, Index first_unit,
                   std::span<float> values) {
  if (rate == 0) return;
  const auto threshold = static_cast<std::uint32_t>(static_cast<double>(rate) * 0x1p32);
  const float scale = 1 / (1 - rate);
  const auto start = static_cast<std::uint32_t>(key.bits(example));
  const auto first = static_cast<std::uint32_t>(first_unit);
  const auto count = static_cast<int>(values.size());
  float* const data = values.data();
  // MurmurHash3's 32-bit finalizer, which fills twice the lanes of the key's own generator.
  for (int unit = 0; unit < count; ++unit) {
    std::uint32_t draw = start + (first + unit) * 0x9E3779B9U;
    draw = (draw ^ (draw >> 16U)) * 0x85EBCA6BU;
    draw = (draw ^ (draw >> 13U)) * 0xC2B2AE35U;
    data[unit] *= draw < threshold ? 0.0F : scale;
  }
}

}  // namespace hamsi::network
