#include "objectives/network/pass.hpp"

#include <algorithm>
#include <array>

#include "objectives/network/dropout.hpp"
#include "support/product.hpp"

namespace hamsi::network {
namespace {

using Vector = simd::Native<float>;

// A block of this many rows of a panel fills half of the first-level cache.
constexpr Index kBlock = 96;

// target = product, or target += product
[[gnu::noinline]] void multiply(const Product<Vector>& product, float* target, Index stride,
                                bool add) {
  product.for_each_vector([=](Index row, Index column, Vector value) {
    float* const at = target + row * stride + column;
    simd::store(at, add ? value + simd::load<Vector>(at) : value);
  });
}

// Calls body(panel, rows) for one part's share of all the panels' rows, in whole register blocks.
// With as many panels as parts or more, a part gets the same panels in every step.
template <class Body>
void share_panels(const std::vector<Panel>& panels, Index rows, Share share, const Body& body) {
  constexpr Index kRows = 12;
  const Index blocks = ceil_div(rows, kRows);
  const Range mine = hamsi::share(std::ssize(panels) * blocks, share.part, share.parts);
  for (Index panel = mine.begin / blocks; panel * blocks < mine.end; ++panel) {
    const Index first = std::max<Index>(0, mine.begin - panel * blocks) * kRows;
    body(panels[panel], Range{first, std::min(rows, (mine.end - panel * blocks) * kRows)});
  }
}

}  // namespace

Pass::Pass(const Architecture& architecture, const Layout& layout, Index capacity,
           Index first_example)
    : architecture_(architecture),
      layout_(layout),
      capacity_(capacity),
      first_example_(first_example) {
  require(std::ssize(architecture.drop_rates) == layout.depth() &&
              std::ranges::all_of(architecture.drop_rates,
                                  [](float rate) { return rate >= 0 && rate < 1; }),
          "each layer needs a drop rate from 0 to below 1");
  for (const Index units : architecture.sizes) {
    // An odd number of cache lines spreads a column over the cache's sets.
    const bool scores = std::ssize(strides_) == layout.depth();
    strides_.push_back(scores ? round_up(units, 16) : round_up(units, 32) + 16);
    values_.emplace_back(capacity * strides_.back());
    slopes_.emplace_back(slopes_.empty() ? 0 : capacity * strides_.back());
  }
}

void Pass::begin(const float* x, std::span<const Index> examples, RandomKey key) {
  x_ = x;
  examples_ = examples;
  key_ = key;
}

float* Pass::slopes_of(Index level, Index row) {
  return level == layout_.depth() ? scores_of(row) : &slopes_[level][row * strides_[level]];
}

void Pass::drop(Index level, Index row, Index first_unit, std::span<float> values) const {
  if (!key_.is_set()) return;
  apply_dropout(architecture_.drop_rates[level], key_.child(level), first_example_ + examples_[row],
                first_unit, values);
}

void Pass::read_sparse_inputs(const RowReader& reader) {
  sparse_.read(reader, examples_);
  if (architecture_.drop_rates.front() == 0) return;
  for (Index row = 0; row < count(); ++row) {
    for (Entry& entry : sparse_.entries_of(row)) drop(0, row, entry.column, {&entry.value, 1});
  }
}

void Pass::read_inputs(const RowReader& reader, Share share) {
  if (reader.stays_sparse()) {
    if (share.part == 0) read_sparse_inputs(reader);
    return;
  }
  const Index features = architecture_.sizes.front();
  const Range rows = hamsi::share(count(), share.part, share.parts);
  for (Index row = rows.begin; row < rows.end; ++row) {
    reader.prefetch(examples_[std::min(row + 2, rows.end - 1)]);
    reader.read(examples_[row], inputs_of(0, row));
    drop(0, row, 0, std::span(inputs_of(0, row), features));
    inputs_of(0, row)[features] = 1;
  }
}

float Pass::poison_of(Index row) {
  if (sparse_.is_empty())
    return (0 * view(inputs_of(0, row), {0, architecture_.sizes.front()})).sum();
  float poison = 0;
  for (const Entry& entry : sparse_.entries_of(row)) poison += 0 * entry.value;
  return poison;
}

void Pass::activate(Index level, Index row, Range units) {
  float* const all = inputs_of(level, row);
  auto values = view(all, units).array();
  if (architecture_.activation == Activation::kRelu) values = values.max(0.0F);
  if (architecture_.activation == Activation::kTanh) values = values.tanh();
  if (architecture_.activation == Activation::kLogistic) values = values.logistic();
  drop(level, row, units.begin, std::span(values.data(), units.size()));
  if (const Index real = architecture_.sizes[level]; units.end >= real) all[real] = 1;
}

// The values are already masked and scaled, so the activation's own are `keep` times them.
void Pass::differentiate(Index level, Index row, Range units) {
  const float keep = key_.is_set() ? 1 - architecture_.drop_rates[level] : 1;
  const float* values = inputs_of(level, row) + units.begin;
  const std::span slopes(slopes_of(level, row) + units.begin, units.size());
  const auto scale_by = [&](const auto& derivative) {
    for (Index i = 0; i < units.size(); ++i) slopes[i] *= derivative(keep * values[i]);
  };
  if (architecture_.activation == Activation::kRelu) {
    scale_by([gain = 1 / keep](float value) { return value > 0 ? gain : 0.0F; });
    return;  // A dropped unit's value is 0, so the mask is already in.
  }
  if (architecture_.activation == Activation::kTanh) {
    scale_by([](float value) { return 1 - value * value; });
  } else {
    scale_by([](float value) { return value * (1 - value); });
  }
  drop(level, row, units.begin, slopes);
}

void Pass::forward(Index layer, Share share) {
  const Layer& shape = layout_.layers()[layer];
  share_panels(shape.panels, count(), share, [&](const Panel& panel, Range rows) {
    const Index width = panel.units.size();
    const auto add_block = [&](Range inputs) {
      multiply({{inputs_of(layer, rows.begin) + inputs.begin, strides_[layer], 1},
                {x_ + panel.rows(inputs).begin, width},
                rows.size(),
                inputs.size(),
                width},
               inputs_of(layer + 1, rows.begin) + panel.units.begin, strides_[layer + 1],
               inputs.begin > 0);
    };
    if (layer > 0 || sparse_.is_empty()) {
      for_each_chunk({0, shape.inputs + 1}, kBlock, add_block);
    } else {
      for (Index row = rows.begin; row < rows.end; ++row)
        sparse_.multiply(row, x_, shape, panel, inputs_of(1, row) + panel.units.begin);
    }
    if (layer + 1 == layout_.depth()) return;
    for (Index row = rows.begin; row < rows.end; ++row) activate(layer + 1, row, panel.units);
  });
}

void Pass::forward_alone(const RowReader& reader) {
  read_inputs(reader, {});
  for (Index layer = 0; layer < layout_.depth(); ++layer) forward(layer, {});
}

void Pass::backward(Index layer, Share share) {
  const Layer& shape = layout_.layers()[layer];
  alignas(64) std::array<float, Layout::kPanel * Layout::kPanel> transposed;
  const auto take = [&](Range own, Range rows) {
    const Index width = own.size();
    const Index real = std::min(own.end, shape.inputs) - own.begin;
    for (const Panel& panel : shape.panels) {
      const Index depth = panel.units.size();
      if (real < width) transposed.fill(0);
      simd::transpose(x_ + panel.rows(own).begin, real, depth, transposed.data(), width);
      multiply({{slopes_of(layer + 1, rows.begin) + panel.units.begin, strides_[layer + 1], 1},
                {transposed.data(), width},
                rows.size(),
                depth,
                width},
               slopes_of(layer, rows.begin) + own.begin, strides_[layer], panel.units.begin > 0);
    }
    for (Index row = rows.begin; row < rows.end; ++row) differentiate(layer, row, own);
  };
  share_panels(layout_.layers()[layer - 1].panels, count(), share,
               [&](const Panel& own, Range rows) {
                 for_each_chunk(own.units, Layout::kPanel, [&](Range units) { take(units, rows); });
               });
}

double Pass::hand_over(Index layer, float decay, Share share, Objective<float>::GradientSink sink) {
  constexpr Index kPiece = 24;
  const Layer& shape = layout_.layers()[layer];
  alignas(64) std::array<float, kPiece * Layout::kPanel> gradient;
  double squared_norm = 0;
  share_panels(shape.panels, shape.inputs + 1, share, [&](const Panel& panel, Range mine) {
    const Index width = panel.units.size();
    for_each_chunk(mine, kPiece, [&](Range inputs) {
      multiply({{inputs_of(layer, 0) + inputs.begin, 1, strides_[layer]},
                {slopes_of(layer + 1, 0) + panel.units.begin, strides_[layer + 1]},
                inputs.size(),
                count(),
                width},
               gradient.data(), width, false);
      if (decay != 0) {
        const Range weights = panel.rows({inputs.begin, std::min(inputs.end, shape.inputs)});
        simd::add_scaled(decay, x_ + weights.begin, weights.size(), gradient.data());
        squared_norm += simd::dot(x_ + weights.begin, x_ + weights.begin, weights.size());
      }
      sink(panel.rows(inputs), gradient.data(), 1);
    });
  });
  return squared_norm;
}

}  // namespace hamsi::network
