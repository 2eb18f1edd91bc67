#include "objectives/network/active_slopes.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "objectives/network/layout.hpp"
#include "support/simd.hpp"

namespace hamsi::network {
namespace {

using Vector = simd::Native<float>;

constexpr Index kLanes = simd::kNativeLanes;
// Eight sums keep the multipliers busy. Where the inputs fill fewer vectors, examples take turns.
constexpr Index kVectors = std::min<Index>(8, ActiveSlopes::kInputs / kLanes);
constexpr Index kTurns = 8 / kVectors;

constexpr Index kMostExamples = 256;  // The inputs of more are far too many for the fastest cache.

// The share of the first few examples' slopes that are not zero.
double density_of(ActiveSlopes::Rows slopes, Range units) {
  const Index rows = std::min<Index>(slopes.count, 8);
  Index active = 0;
  for (Index row = 0; row < rows; ++row)
    active += (view(slopes.data + row * slopes.stride, units).array() != 0).count();
  return static_cast<double>(active) / static_cast<double>(rows * units.size());
}

}  // namespace

bool ActiveSlopes::gather(Rows slopes, Range units, Index inputs) {
  if (slopes.count > kMostExamples || inputs < kInputs) return false;
  // Costs as shares of a dense product's, timed on Zen 5 with 8 and 16 lanes. Each term here needs
  // a load of its own, the examples share a transposition, and the inputs share this gathering.
  constexpr double kTerm = 1.5;
  const double overhead =
      kLanes * (2 / static_cast<double>(slopes.count) + 6 / static_cast<double>(inputs));
  if (overhead >= 1 || kTerm * density_of(slopes, units) + overhead >= 1) return false;

  first_unit_ = units.begin;
  slopes_.resize(std::max(std::ssize(slopes_), (slopes.count + kTurns) * units.size()));
  starts_.assign(1, 0);
  Slope* next = slopes_.data();
  for (Index unit = units.begin; unit < units.end; ++unit) {
    for (Index row = 0; row < slopes.count; ++row) {
      const float value = slopes.data[row * slopes.stride + unit];
      *next = {static_cast<std::int32_t>(row * kInputs), value};
      next += value != 0;
    }
    while ((next - slopes_.data()) % kTurns != 0) *next++ = {};
    starts_.push_back(next - slopes_.data());
  }
  return true;
}

void ActiveSlopes::load(Rows values, Range inputs) {
  if (inputs_.size() == 0) inputs_ = Buffer<float>(kMostExamples * kInputs);
  for (Index row = 0; row < values.count; ++row) {
    const float* const source = values.data + row * values.stride + inputs.begin;
    float* const target = &inputs_[row * kInputs];
    if (inputs.size() < kInputs) {
      std::fill(std::copy_n(source, inputs.size(), target), target + kInputs, 0.0F);
    } else {
      std::memcpy(target, source, kInputs * sizeof(float));  // a few moves, and not a call
    }
  }
}

void ActiveSlopes::multiply(Range units, float* gradient) const {
  alignas(64) std::array<float, Layout::kPanel * kInputs> by_unit;
  for (Index unit = 0; unit < units.size(); ++unit) {
    const Index* const ends = &starts_[units.begin - first_unit_ + unit];
    for (Index first = 0; first < kInputs; first += kVectors * kLanes) {
      Vector sums[kTurns][kVectors] = {};
      for (Index at = ends[0]; at < ends[1]; at += kTurns) {
#pragma GCC unroll 8
        for (Index i = 0; i < kTurns * kVectors; ++i) {
          const Slope slope = slopes_[at + i / kVectors];
          const float* const inputs = inputs_.data() + first + slope.offset;
          sums[i / kVectors][i % kVectors] +=
              slope.value * simd::load<Vector>(inputs + i % kVectors * kLanes);
        }
      }
#pragma GCC unroll 8
      for (Index i = 0; i < kVectors; ++i) {
        for (Index turn = 1; turn < kTurns; ++turn) sums[0][i] += sums[turn][i];
        simd::store(&by_unit[unit * kInputs + first + i * kLanes], sums[0][i]);
      }
    }
  }
  simd::transpose(by_unit.data(), units.size(), kInputs, gradient, units.size());
}

}  // namespace hamsi::network
