#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace hamsi {

enum class Decay : std::uint8_t {
  kLinear,  // step * (1 - rate * t), down to zero
  kPower,   // step / (1 + rate * t)^power
};

// The step size after t epochs, where t need not be whole. A rate of zero keeps it constant.
struct Schedule {
  double step;
  Decay decay;
  double rate;
  double power;

  [[nodiscard]] double at(double epochs) const {
    if (decay == Decay::kLinear) return step * std::max(0.0, 1 - rate * epochs);
    return step / std::pow(1 + rate * epochs, power);
  }
};

}  // namespace hamsi
