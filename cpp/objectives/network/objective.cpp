#include "objectives/network/objective.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "objectives/network/pass.hpp"
#include "objectives/row_partition.hpp"
#include "support/simd.hpp"

namespace hamsi::network {
namespace {

// Threads meet about eight times a batch, which pays only above this many products.
constexpr Index kMinProductsPerPart = 500'000;
constexpr Index kChunk = 192;  // rows of a large batch that go through at a time

Index pass_capacity(Index rows) { return std::min(2 * kChunk, rows); }

class Backpropagation final : public NetworkObjective {
 public:
  Backpropagation(Architecture architecture, const Examples& examples, const Settings& settings,
                  const Team& team)
      : architecture_(std::move(architecture)),
        examples_(examples),
        reader_(examples.features, architecture_.scaling),
        layout_(architecture_.sizes, reader_.stays_sparse()),
        settings_(settings),
        team_(team),
        loss_{settings.loss, architecture_.sizes.back()},
        rows_(reader_.rows(), settings.subsets, team.peers()),
        pass_(architecture_, layout_, reader_, pass_capacity(reader_.rows()), team.parts(),
              rows_.first_term()),
        batch_gradient_(size()) {
    loss_.check(examples.classes, std::ssize(examples.targets));
    for_each_chunk({0, size()}, 4096, [&](Range tile) { tiles_.push_back(tile); });
    if (!reader_.stays_sparse()) return;
    std::vector<double> counts = reader_.count_entries(rows_.all());
    peers().sum(std::span(counts));
    for (const double count : counts)
      entry_decays_.push_back(static_cast<float>(settings.alpha / std::max(count, 1.0)));
  }

  [[nodiscard]] Index size() const override { return layout_.size(); }
  [[nodiscard]] Index terms() const override { return rows_.terms(); }
  [[nodiscard]] Index subsets() const override { return settings_.subsets; }
  [[nodiscard]] const Team& team() const override { return team_; }
  [[nodiscard]] const std::vector<Range>& tiles() const override { return tiles_; }
  [[nodiscard]] Index packed_size() const override { return layout_.packed_size(); }
  void pack(Point x, Vector packed) const override { layout_.pack(x.data(), packed.data(), team_); }
  void unpack(Point packed, Vector x) const override {
    layout_.unpack(packed.data(), x.data(), team_);
  }

  [[nodiscard]] bool is_random() const override {
    return std::ranges::max(architecture_.drop_rates) > 0;
  }

  Evaluation evaluate(Point x, Range subsets, RandomKey key, Vector gradient) override {
    const std::span<const Index> rows = rows_.of(subsets);
    if (!gradient.empty()) return sum_gradient(x, rows, key, gradient);
    const double loss = loss_of(x, nullptr, rows, key);
    return Evaluation{loss + penalty_of(x, rows), loss}.summed_over(peers());
  }

  [[nodiscard]] double mean_loss(Point packed) const override {
    const bool sparse = reader_.stays_sparse();
    Buffer<float> x(size());
    layout_.unpack(packed.data(), x.data(), team_, sparse ? 1 : 0);
    const double loss = loss_of(x, sparse ? packed.data() : nullptr, rows_.all(), RandomKey());
    return Evaluation{loss, loss}.summed_over(peers()).loss;
  }

  Evaluation evaluate_batch(Point x, std::span<const Index> terms, RandomKey key,
                            GradientSink sink) override {
    if (peers().is_alone() && std::ssize(terms) <= pass_.capacity())
      return step(x, terms, key, sink);
    const Evaluation evaluation = sum_gradient(x, rows_.among(terms), key, batch_gradient_);
    team_.run([&](int part) { hand_over_sum({part, team_.parts()}, sink); });
    return evaluation;
  }

  void project(Vector x) const override {
    if (!settings_.max_norm) return;
    const Team team = team_.limited_to(size() / 50'000);
    team.run([&, limit = *settings_.max_norm](int part) {
      for (const Layer& layer : std::span(layout_.layers()).first(layout_.depth() - 1)) {
        for (const Panel& panel :
             share(std::ssize(layer.panels), part, team.parts()).of(std::span(layer.panels))) {
          auto weights = columns(x.data() + panel.offset, panel.units.size(), layer.inputs).array();
          const Eigen::ArrayXf norms = weights.square().rowwise().sum().sqrt();
          if (norms.maxCoeff() > limit) weights.colwise() *= (limit / norms.max(limit)).eval();
        }
      }
    });
  }

 private:
  void hand_over_sum(Share mine, GradientSink sink) const {
    Range rest{0, size()};
    if (reader_.stays_sparse()) {
      const Layer& first = layout_.layers().front();
      const Panel& panel = first.panels.front();
      const Range inputs = share(first.inputs + 1, mine.part, mine.parts);
      for_each_chunk(panel.rows(inputs), panel.units.size(), [&](Range weights) {
        hand_over_unless_zero(weights, &batch_gradient_[weights.begin], sink);
      });
      rest.begin = (first.inputs + 1) * first.padded_units();
    }
    rest = rest.share(mine.part, mine.parts);
    sink(rest, batch_gradient_.data() + rest.begin, 1);
  }

  // Forward and back, with the update of each layer as soon as no other step reads its weights.
  Evaluation step(Point x, std::span<const Index> rows, RandomKey key, GradientSink sink) {
    const Index depth = layout_.depth();
    const double decay = settings_.alpha * fraction_of(rows);
    const Team team = team_.limited_to(std::ssize(rows) * size() / kMinProductsPerPart);
    pass_.begin(x.data(), rows, key);
    return team.sum_rounds(2 * depth + 2, Evaluation{}, [&](Index round, int part) {
      const Share mine{part, team.parts()};
      const auto hand_over = [&](Index layer) {
        if (layer == 0 && reader_.stays_sparse())
          return pass_.hand_over_sparse(entry_decays_, mine, sink);
        return decay / 2 * pass_.hand_over(layer, static_cast<float>(decay), mine, sink);
      };
      Evaluation found;
      if (round == 0) {
        pass_.read_inputs(mine);
      } else if (round <= depth) {
        pass_.forward(round - 1, mine);
      } else if (round == depth + 1) {
        found.value = found.loss =
            differentiate(pass_, rows, share(std::ssize(rows), part, team.parts()));
      } else {
        const Index layer = 2 * depth + 1 - round;
        if (layer + 1 < depth) found.value += hand_over(layer + 1);
        if (layer > 0) pass_.backward(layer, mine);
        if (layer == 0) found.value += hand_over(0);
      }
      return found;
    });
  }

  Evaluation sum_gradient(Point x, std::span<const Index> rows, RandomKey key, Vector gradient) {
    std::ranges::fill(gradient, 0.0F);
    const auto add = [&](Range range, const float* piece, float /*gain*/) {
      simd::add_scaled(1.0F, piece, range.size(), &gradient[range.begin]);
    };
    Evaluation sum;
    for_each_chunk({0, std::ssize(rows)}, kChunk,
                   [&](Range chunk) { sum += step(x, chunk.of(rows), key, add); });
    peers().sum(gradient);
    return sum.summed_over(peers());
  }

  // This process's part of the loss. `Pass::begin` explains `packed_first`.
  [[nodiscard]] double loss_of(Point x, const float* packed_first, std::span<const Index> rows,
                               RandomKey key) const {
    const Index count = std::ssize(rows);
    const Team team = team_.limited_to(std::min(count, count * size() / kMinProductsPerPart));
    return team.sum_shares(count, 0.0, [&](Range mine) {
      Pass pass(architecture_, layout_, reader_, std::min(kChunk, mine.size()), 1,
                rows_.first_term());
      double sum = 0;
      for_each_chunk(mine, kChunk, [&](Range chunk) {
        pass.begin(x.data(), chunk.of(rows), key, packed_first);
        pass.forward_alone();
        sum += differentiate(pass, chunk.of(rows), {0, chunk.size()});
      });
      return sum;
    });
  }

  [[nodiscard]] double penalty_of(Point x, std::span<const Index> rows) const {
    std::span<const Layer> layers = layout_.layers();
    double twice = 0;
    if (reader_.stays_sparse()) {
      const std::vector<double> counts = reader_.count_entries(rows);
      const Panel& panel = layers.front().panels.front();
      for (Index column = 0; column < std::ssize(counts); ++column) {
        if (counts[column] == 0) continue;
        twice += counts[column] * entry_decays_[column] *
                 view(x, panel.rows({column, column + 1})).squaredNorm();
      }
      layers = layers.subspan(1);
    }
    for (const Layer& layer : layers) {
      for (const Panel& panel : layer.panels) {
        twice += settings_.alpha * fraction_of(rows) *
                 view(x, panel.rows({0, layer.inputs})).squaredNorm();
      }
    }
    return twice / 2;
  }

  // Returns the loss of some of the pass's rows, and turns their scores into its slopes.
  double differentiate(Pass& pass, std::span<const Index> rows, Range mine) const {
    if (mine.size() == 0) return 0;
    std::vector<std::int32_t> classes(mine.size());
    std::vector<float> weights(mine.size());
    std::vector<float> targets;
    for (Index i = 0; i < mine.size(); ++i) {
      const Index row = rows[mine.begin + i];
      classes[i] = examples_.classes[row];
      weights[i] = examples_.weights[row];
      if (examples_.targets.empty()) continue;
      const auto own = examples_.targets.subspan(row * loss_.outputs, loss_.outputs);
      targets.insert(targets.end(), own.begin(), own.end());
    }
    return loss_.differentiate(
        {pass.scores_of(mine.begin), pass.score_stride(), classes, weights, targets.data()});
  }

  [[nodiscard]] double fraction_of(std::span<const Index> rows) const {
    return static_cast<double>(rows.size()) / static_cast<double>(terms());
  }

  Architecture architecture_;
  Examples examples_;
  RowReader reader_;
  Layout layout_;
  Settings settings_;
  Team team_;
  Loss<float> loss_;
  RowPartition rows_;
  Pass pass_;
  Buffer<float> batch_gradient_;
  std::vector<float> entry_decays_;  // by column, if the rows stay sparse: alpha over its entries
  std::vector<Range> tiles_;
};

}  // namespace

std::unique_ptr<NetworkObjective> make_objective(const Architecture& architecture,
                                                 const Examples& examples, const Settings& settings,
                                                 const Team& team) {
  return std::make_unique<Backpropagation>(architecture, examples, settings, team);
}

Footprint footprint(Index rows, bool dense, std::span<const Index> sizes, Index parts) {
  const double vector = Layout::bytes(sizes);
  // A row's weight is held in double for the scaling, and in float for the loss.
  constexpr Index kBytesPerRow = sizeof(double) + sizeof(float) + RowPartition::kBytesPerRow;
  return {vector,
          bytes_of(rows, kBytesPerRow) + Pass::bytes(sizes, dense, pass_capacity(rows), parts)};
}

}  // namespace hamsi::network
