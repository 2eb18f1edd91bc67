#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "objectives/network/inputs.hpp"
#include "support/buffer.hpp"
#include "support/random.hpp"

namespace hamsi::network {

enum class Activation : std::uint8_t { kRelu, kTanh, kLogistic };

struct Architecture {
  std::vector<Index> sizes;       // from the features to the outputs
  std::vector<float> drop_rates;  // of each layer's inputs
  Activation activation;
  Scaling scaling;
};

// A network with fixed weights. Any number of threads may use it.
class Network {
 public:
  Network(Architecture architecture, std::span<const float> packed);

  [[nodiscard]] Index outputs() const { return architecture_.sizes.back(); }

  // Each row's outputs, or NaN for a row that is not finite. Units drop only if the key is set.
  void score(const AnyFeatures& features, RandomKey key, std::span<float> scores,
             const Team& team) const;

 private:
  Architecture architecture_;
  Buffer<float> x_;
};

}  // namespace hamsi::network
