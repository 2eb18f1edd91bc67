// A pass's way back, from the scores' slopes to the weights' gradient.
#include <algorithm>
#include <array>

#include "objectives/network/panel_work.hpp"
#include "objectives/network/pass.hpp"

namespace hamsi::network {
namespace {

// gradient += decay * weights, for whole vectors of them. Returns their squared norm.
float add_decay(float decay, std::span<const float> weights, float* gradient) {
  Vector squares{};
  for (std::size_t i = 0; i < weights.size(); i += simd::kNativeLanes) {
    const auto vector = simd::load<Vector>(&weights[i]);
    simd::store(gradient + i, simd::load<Vector>(gradient + i) + decay * vector);
    squares += vector * vector;
  }
  return simd::sum(squares);
}

}  // namespace

float* Pass::slopes_of(Index level, Index row) {
  return level == layout_.depth() ? scores_of(row) : &slopes_[level][row * strides_[level]];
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
  const Layer& shape = layout_.layers()[layer];
  const ActiveSlopes::Rows values{inputs_of(layer, 0), strides_[layer], count()};
  const ActiveSlopes::Rows slopes{slopes_of(layer + 1, 0), strides_[layer + 1], count()};
  ActiveSlopes& active = active_[share.part];
  alignas(64) std::array<float, ActiveSlopes::kInputs * Layout::kPanel> gradient;
  double squared_norm = 0;
  const auto finish = [&](const Panel& panel, Range inputs) {
    if (decay != 0) {
      const Range weights = panel.rows({inputs.begin, std::min(inputs.end, shape.inputs)});
      squared_norm += add_decay(decay, weights.of(std::span(x_, layout_.size())), gradient.data());
    }
    sink(panel.rows(inputs), gradient.data(), 1);
  };
  const auto multiply_densely = [&](Range inputs, Range units) {
    multiply({{values.data + inputs.begin, 1, values.stride},
              {slopes.data + units.begin, slopes.stride},
              inputs.size(),
              count(),
              units.size()},
             gradient.data(), units.size(), false);
  };
  const auto take = [&](std::span<const Panel> panels, Range mine) {
    const Range units{panels.front().units.begin, panels.back().units.end};
    const bool few_active = active.gather(slopes, units, mine.size());
    for_each_chunk(mine, few_active ? ActiveSlopes::kInputs : 2 * kRows, [&](Range inputs) {
      if (few_active) active.load(values, inputs);
      for (const Panel& panel : panels) {
        if (few_active) {
          active.multiply(panel.units, gradient.data());
        } else {
          multiply_densely(inputs, panel.units);
        }
        finish(panel, inputs);
      }
    });
  };
  if (layer == 0 && shares_inputs(share.parts)) {
    take(shape.panels, inputs_for(share));
  } else {
    share_panels(shape.panels, shape.inputs + 1, share,
                 [&](const Panel& panel, Range mine) { take({&panel, 1}, mine); });
  }
  return squared_norm;
}

}  // namespace hamsi::network
