#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "support/eigen_views.hpp"
#include "support/footprint.hpp"
#include "support/range.hpp"
#include "support/require.hpp"
#include "support/sizes.hpp"
#include "support/team.hpp"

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
    require_layers(sizes);
    require(std::ranges::max(sizes) <= kMaxUnits, "a layer has at most 2^30 inputs or units");
    for (std::size_t i = 1; i < sizes.size(); ++i) {
      require_possible_shape(sizes[i - 1] + 1, sizes[i]);
      Layer& layer = layers_.emplace_back(Layer{sizes[i - 1], sizes[i], {}});
      const Index padded = round_up(layer.units, kUnitsPerVector);
      for_each_chunk({0, padded}, for_sparse_rows && i == 1 ? padded : kPanel, [&](Range units) {
        layer.panels.push_back({units, size_});
        size_ += (layer.inputs + 1) * units.size();
      });
      packed_size_ += (layer.inputs + 1) * layer.units;
    }
  }

  // The bytes of x, also for sizes that are too large to lay out.
  [[nodiscard]] static double bytes(std::span<const Index> sizes) {
    require_layers(sizes);
    double sum = 0;
    for (std::size_t i = 1; i < sizes.size(); ++i)
      sum += bytes_of<float>(sizes[i - 1] + 1, round_up(sizes[i], kUnitsPerVector));
    return sum;
  }

  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }
  [[nodiscard]] Index depth() const { return std::ssize(layers_); }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index packed_size() const { return packed_size_; }

  void pack(const float* x, float* packed, const Team& team) const {
    for_each_pair(x, packed, 0, team,
                  [](const auto& padded, auto plain) { plain = padded.topRows(plain.rows()); });
  }

  // Leaves the layers before `first_layer` as they are.
  void unpack(const float* packed, float* x, const Team& team, Index first_layer = 0) const {
    for_each_pair(x, packed, first_layer, team, [](auto padded, const auto& plain) {
      padded.topRows(plain.rows()) = plain;
      padded.bottomRows(padded.rows() - plain.rows()).setZero();
    });
  }

 private:
  static constexpr Index kUnitsPerVector = 16;

  static void require_layers(std::span<const Index> sizes) {
    require(sizes.size() >= 2 && std::ranges::min(sizes) >= 1,
            "a network needs inputs and outputs");
  }

  // Calls body(padded, plain) for the same weights in both forms, with a column for each input.
  void for_each_pair(auto* x, auto* packed, Index first_layer, const Team& team,
                     const auto& body) const {
    constexpr Index kMinWeightsPerPart = 100'000;
    constexpr Index kInputs = 64;  // at a time, so that packed rows are fetched only once
    for (Index index = 0; const Layer& layer : layers_) {
      const Index rows = layer.inputs + 1;
      const auto copy = [&](Range inputs) {
        auto plain = columns(packed + inputs.begin * layer.units, layer.units, inputs.size());
        for (const Panel& panel : layer.panels) {
          const Index real = std::min(panel.units.end, layer.units) - panel.units.begin;
          body(columns(x + panel.rows(inputs).begin, panel.units.size(), inputs.size()),
               plain.middleRows(panel.units.begin, real));
        }
      };
      if (index++ >= first_layer) {
        team.limited_to(rows * layer.units / kMinWeightsPerPart).run_shares(rows, [&](Range mine) {
          for_each_chunk(mine, kInputs, copy);
        });
      }
      packed += rows * layer.units;
    }
  }

  std::vector<Layer> layers_;
  Index size_ = 0;
  Index packed_size_ = 0;
};

}  // namespace hamsi::network
