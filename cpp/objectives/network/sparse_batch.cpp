#include "objectives/network/sparse_batch.hpp"

#include <algorithm>
#include <utility>

#include "objectives/feature_kernels.hpp"
#include "support/buffer.hpp"
#include "support/simd.hpp"

namespace hamsi::network {

void hand_over_unless_zero(Range range, const float* gradient,
                           Objective<float>::GradientSink sink) {
  if (view(gradient, {0, range.size()}).cwiseAbs().sum() != 0) sink(range, gradient, 1);
}

void SparseBatch::read(const RowReader& reader, std::span<const Index> examples, Share share) {
  has_biases_ = share.part == 0;
  entries_.clear();
  starts_.assign(1, 0);
  for (const Index example : examples) reader.prefetch(example);
  for (const Index example : examples) {
    reader.append(example, entries_);
    if (share.parts > 1) {
      // A hash assigns the columns to parts, since a pattern in them could leave one part with most
      // entries.
      auto kept = entries_.begin() + starts_.back();
      for (const Entry entry : std::span(kept, entries_.end())) {
        *kept = entry;
        kept += RandomKey().below(entry.column, share.parts) == share.part;
      }
      entries_.erase(kept, entries_.end());
    }
    starts_.push_back(std::ssize(entries_));
  }
}

void SparseBatch::add_product(Index row, const float* weights, Index columns, Index width,
                              float* sums) const {
  constexpr Index kAhead = 4;
  if (has_biases_) simd::add_scaled(1.0F, weights + columns * width, width, sums);
  for (Index at = starts_[row]; at < starts_[row + 1]; ++at) {
    const Entry& later = entries_[std::min(at + kAhead, std::ssize(entries_) - 1)];
    prefetch_span(weights + later.column * width, width);
    simd::add_scaled(entries_[at].value, weights + entries_[at].column * width, width, sums);
  }
}

void SparseBatch::group_by_column(Index columns) {
  latest_.resize(columns, kNone);
  for (const Index column : columns_) latest_[column] = kNone;
  columns_.clear();
  links_.clear();
  for (Index row = 0; row + 1 < std::ssize(starts_); ++row) {
    for (const Entry& entry : entries_of(row)) {
      if (latest_[entry.column] == kNone) columns_.push_back(entry.column);
      links_.push_back({row, std::exchange(latest_[entry.column], std::ssize(links_))});
    }
  }
}

double SparseBatch::hand_over(const float* x, const Layer& layer, const float* slopes, Index stride,
                              std::span<const float> decays, Objective<float>::GradientSink sink) {
  group_by_column(layer.inputs);
  const Panel& panel = layer.panels.front();
  const Index width = panel.units.size();
  Buffer<float> gradient(width);
  const auto weights_of = [&](Index column) { return panel.rows({column, column + 1}); };
  const auto add = [&](float value, Index row) {
    simd::add_scaled(value, slopes + row * stride, width, gradient.data());
  };
  if (has_biases_) {
    std::ranges::fill(gradient, 0);
    for (Index row = 0; row + 1 < std::ssize(starts_); ++row) add(1, row);
    hand_over_unless_zero(weights_of(layer.inputs), gradient.data(), sink);
  }
  double penalty = 0;
  for (Index i = 0; i < std::ssize(columns_); ++i) {
    const Index column = columns_[i];
    const Index next = columns_[std::min(i + 1, std::ssize(columns_) - 1)];
    prefetch_span(x + weights_of(next).begin, width);
    std::ranges::fill(gradient, 0);
    float decay = 0;
    for (Index at = latest_[column]; at != kNone; at = links_[at].earlier) {
      add(entries_[at].value, links_[at].row);
      decay += decays[column];
    }
    const float* const weights = x + weights_of(column).begin;
    simd::add_scaled(decay, weights, width, gradient.data());
    penalty += decay / 2 * simd::dot(weights, weights, width);
    hand_over_unless_zero(weights_of(column), gradient.data(), sink);
  }
  return penalty;
}

}  // namespace hamsi::network
