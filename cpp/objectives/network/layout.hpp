#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "support/eigen_views.hpp"
#include "support/range.hpp"
#include "support/require.hpp"
#include "support/sizes.hpp"

namespace hamsi::network {

// Up to 64 of a layer's units. Their weights lie together in x, with a row for each input and a
// last one for the biases, so that the thread that owns a panel keeps it in its cache.
struct Panel {
  Range units;  // padded to whole vectors with units whose weights stay zero
  Index offset;

  [[nodiscard]] Range rows(Range inputs) const {
    return {offset + inputs.begin * units.size(), offset + inputs.end * units.size()};
  }
};

struct Layer {
  Index inputs;
  Index units;
  std::vector<Panel> panels;

  [[nodiscard]] Index padded_units() const { return panels.back().units.end; }
};

// Where the weights lie in x. Packed, each layer is an (inputs + 1) x units matrix.
class Layout {
 public:
  static constexpr Index kPanel = 64;
  static constexpr Index kMaxUnits = 1LL << 30;  // dropout counts them in 32 bits

  // `sizes` runs from the features to the outputs. Sparse rows pick single inputs' weights out of
  // memory, so for them the first layer is one panel, however wide.
  explicit Layout(std::span<const Index> sizes, bool for_sparse_rows = false) {
    require(sizes.size() >= 2 && std::ranges::min(sizes) >= 1,
            "a network needs inputs and outputs");
    require(std::ranges::max(sizes) <= kMaxUnits, "a layer has at most 2^30 inputs or units");
    for (std::size_t i = 1; i < sizes.size(); ++i) {
      require_possible_shape(sizes[i - 1] + 1, sizes[i]);
      Layer& layer = layers_.emplace_back(Layer{sizes[i - 1], sizes[i], {}});
      const Index padded = round_up(layer.units, 16);
      for_each_chunk({0, padded}, for_sparse_rows && i == 1 ? padded : kPanel, [&](Range units) {
        layer.panels.push_back({units, size_});
        size_ += (layer.inputs + 1) * units.size();
      });
      packed_size_ += (layer.inputs + 1) * layer.units;
    }
  }

  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }
  [[nodiscard]] Index depth() const { return std::ssize(layers_); }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index packed_size() const { return packed_size_; }

  void pack(const float* x, float* packed) const {
    for_each_pair(x, packed, [](const auto& padded, auto plain) { plain = padded; });
  }

  void unpack(const float* packed, float* x) const {
    std::fill_n(x, size_, 0.0F);
    for_each_pair(x, packed, [](auto padded, const auto& plain) { padded = plain; });
  }

 private:
  void for_each_pair(auto* x, auto* packed, const auto& body) const {
    for (const Layer& layer : layers_) {
      for (const Panel& panel : layer.panels) {
        const Index real = std::min(panel.units.end, layer.units) - panel.units.begin;
        body(columns(x + panel.offset, panel.units.size(), layer.inputs + 1).topRows(real),
             columns(packed, layer.units, layer.inputs + 1).middleRows(panel.units.begin, real));
      }
      packed += (layer.inputs + 1) * layer.units;
    }
  }

  std::vector<Layer> layers_;
  Index size_ = 0;
  Index packed_size_ = 0;
};

}  // namespace hamsi::network
