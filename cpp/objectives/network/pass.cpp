#include "objectives/network/pass.hpp"

#include <algorithm>

#include "objectives/network/dropout.hpp"
#include "objectives/network/panel_work.hpp"

namespace hamsi::network {
namespace {

// A block of this many rows of a panel fills half of the first-level cache.
constexpr Index kBlock = 96;

// An odd number of cache lines spreads a column over the cache's sets.
Index stride_for(Index units, bool are_scores) {
  return are_scores ? round_up(units, 16) : round_up(units, 32) + 16;
}

}  // namespace

Pass::Pass(const Architecture& architecture, const Layout& layout, const RowReader& reader,
           Index capacity, int most_parts, Index first_example)
    : architecture_(architecture),
      layout_(layout),
      reader_(reader),
      capacity_(capacity),
      first_example_(first_example),
      sparse_(reader.stays_sparse() ? most_parts : 0),
      active_(most_parts) {
  require(std::ssize(architecture.drop_rates) == layout.depth() &&
              std::ranges::all_of(architecture.drop_rates,
                                  [](float rate) { return rate >= 0 && rate < 1; }),
          "each layer needs a drop rate from 0 to below 1");
  for (const Index units : architecture.sizes) {
    strides_.push_back(stride_for(units, std::ssize(strides_) == layout.depth()));
    const bool features = values_.empty();
    values_.emplace_back(features && reader.stays_sparse() ? 0 : capacity * strides_.back());
    slopes_.emplace_back(features ? 0 : capacity * strides_.back());
  }
  for (int parts = 2; parts <= most_parts && shares_inputs(parts); ++parts)
    sums_.emplace_back(capacity * strides_[1]);
}

double Pass::bytes(std::span<const Index> sizes, bool dense, Index capacity, Index most_parts) {
  const auto level = [&](std::size_t at) {
    return bytes_of<float>(capacity, stride_for(sizes[at], at + 1 == sizes.size()));
  };
  double sum = dense ? level(0) : 0;
  for (std::size_t at = 1; at < sizes.size(); ++at) sum += 2 * level(at);  // values and slopes
  // Parts that share the inputs each list the first layer's slopes, with their offsets, and all but
  // one keep sums of their own.
  if (sizes[0] > sizes[1]) sum += (3 * static_cast<double>(most_parts) - 1) * level(1);
  return sum;
}

void Pass::begin(const float* x, std::span<const Index> examples, RandomKey key,
                 const float* packed_first) {
  x_ = x;
  packed_first_ = packed_first;
  examples_ = examples;
  key_ = key;
}

void Pass::drop(Index level, Index row, Index first_unit, std::span<float> values) const {
  if (!key_.is_set()) return;
  apply_dropout(architecture_.drop_rates[level], key_.child(level), first_example_ + examples_[row],
                first_unit, values);
}

bool Pass::shares_inputs(int parts) const {
  const Layer& first = layout_.layers().front();
  return reader_.stays_sparse() ||
         (reader_.is_dense() && first.inputs >= std::max(2 * first.units, parts * kBlock));
}

// Of the features and the 1 that follows them.
Range Pass::inputs_for(Share share) const {
  constexpr Index kGrain = kBlock / 2;
  const Index inputs = architecture_.sizes.front() + 1;
  const Range grains = hamsi::share(ceil_div(inputs, kGrain), share.part, share.parts);
  return {grains.begin * kGrain, std::min(grains.end * kGrain, inputs)};
}

float* Pass::sums_of(int part, Index row) {
  return part == 0 ? inputs_of(1, row) : &sums_[part - 1][row * strides_[1]];
}

void Pass::read_dense(Index row, Range inputs) {
  const Range features{inputs.begin, std::min(inputs.end, architecture_.sizes.front())};
  float* const values = inputs_of(0, row);
  reader_.read(examples_[row], features, values);
  drop(0, row, features.begin, std::span(values + features.begin, features.size()));
  if (inputs.end > features.end) values[features.end] = 1;
}

// A block of columns is multiplied as soon as it is read, and meanwhile the next one is fetched.
void Pass::sum_dense_inputs(Share share) {
  const Range mine = inputs_for(share);
  const std::vector<Panel>& panels = layout_.layers().front().panels;
  const auto prefetch = [&](Range rows, Index first) {
    const Range columns{first, std::min({first + kBlock, mine.end, architecture_.sizes.front()})};
    reader_.prefetch(rows.of(examples_), columns);
  };
  prefetch({0, count()}, mine.begin);
  for_each_chunk(mine, kBlock, [&](Range inputs) {
    for (Index row = 0; row < count(); ++row) read_dense(row, inputs);
    for (Index index = 0; index < std::ssize(panels); ++index) {
      for_each_chunk({0, count()}, kRows, [&](Range rows) {
        prefetch(rows.share(index, std::ssize(panels)), inputs.end);
        add_block(0, panels[index], rows, inputs, inputs.begin == mine.begin,
                  sums_of(share.part, 0));
      });
    }
  });
}

void Pass::sum_sparse_inputs(Share share) {
  SparseBatch& batch = sparse_[share.part];
  batch.read(reader_, examples_, share);
  for (Index row = 0; row < count() && architecture_.drop_rates.front() > 0; ++row) {
    for (Entry& entry : batch.entries_of(row)) drop(0, row, entry.column, {&entry.value, 1});
  }
  const Layer& shape = layout_.layers().front();
  for (const Panel& panel : shape.panels) {
    const float* const weights = packed_first_ != nullptr ? packed_first_ : x_ + panel.offset;
    const Index width = packed_first_ != nullptr ? shape.units : panel.units.size();
    for (Index row = 0; row < count(); ++row) {
      float* const sums = sums_of(share.part, row) + panel.units.begin;
      std::fill_n(sums, panel.units.size(), 0.0F);
      batch.add_product(row, weights, shape.inputs, width, sums);
    }
  }
}

void Pass::read_inputs(Share share) {
  if (reader_.stays_sparse()) return sum_sparse_inputs(share);
  if (shares_inputs(share.parts)) return sum_dense_inputs(share);
  const Range rows = hamsi::share(count(), share.part, share.parts);
  for (Index row = rows.begin; row < rows.end; ++row) {
    reader_.prefetch(examples_[std::min(row + 2, rows.end - 1)]);
    read_dense(row, inputs_for({}));
  }
}

float Pass::nan_unless_finite(Index row) {
  if (sparse_.empty()) return (0 * view(inputs_of(0, row), {0, architecture_.sizes.front()})).sum();
  float sum = 0;
  for (const Entry& entry : sparse_.front().entries_of(row)) sum += 0 * entry.value;
  return sum;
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

// Adds some inputs' terms to a panel's units in some rows of `sums`, which the first ones
// overwrite.
void Pass::add_block(Index layer, const Panel& panel, Range rows, Range inputs, bool first,
                     float* sums) {
  const Index width = panel.units.size();
  multiply({{inputs_of(layer, rows.begin) + inputs.begin, strides_[layer], 1},
            {x_ + panel.rows(inputs).begin, width},
            rows.size(),
            inputs.size(),
            width},
           sums + rows.begin * strides_[layer + 1] + panel.units.begin, strides_[layer + 1],
           !first);
}

void Pass::forward(Index layer, Share share) {
  const Layer& shape = layout_.layers()[layer];
  share_panels(shape.panels, count(), share, [&](const Panel& panel, Range rows) {
    if (layer == 0 && shares_inputs(share.parts)) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        for (int part = 1; part < share.parts; ++part)
          view(sums_of(0, row), panel.units) += view(sums_of(part, row), panel.units);
      }
    } else {
      for_each_chunk({0, shape.inputs + 1}, kBlock, [&](Range inputs) {
        add_block(layer, panel, rows, inputs, inputs.begin == 0, inputs_of(layer + 1, 0));
      });
    }
    if (layer + 1 == layout_.depth()) return;
    for (Index row = rows.begin; row < rows.end; ++row) activate(layer + 1, row, panel.units);
  });
}

void Pass::forward_alone() {
  read_inputs({});
  for (Index layer = 0; layer < layout_.depth(); ++layer) forward(layer, {});
}

}  // namespace hamsi::network
