#include "objectives/factorization/kernels.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "objectives/factorization/row_shape.hpp"
#include "support/prefetch.hpp"
#include "support/simd.hpp"

namespace hamsi::factorization {
namespace {

using simd::Float4;

// A side with more factors than this is fetched ahead. That made passes over 200,000 users or items
// two to four times as fast, and costs up to a tenth where the rows stay in the cache anyway.
constexpr Index kMostCachedFactors = 750'000;

// One quad's errors, prediction minus rating, and their weights. A filler has both zero.
struct Residuals {
  Float4 errors;
  Float4 weights;

  [[nodiscard]] Float4 squares() const { return weights * errors * errors; }
};

// The parts of a vector shaped like x that each quad touches.
template <class Shape, class T>
class QuadView {
 public:
  QuadView(Shape shape, const Layout& layout, Quads quads, T* x)
      : shape_(shape),
        quads_(quads),
        users_(x),
        items_(x + layout.users * layout.width()),
        user_biases_(x + layout.first_bias()),
        item_biases_(layout.biases ? user_biases_ + layout.users : nullptr),
        fetches_users_(layout.users * layout.width() > kMostCachedFactors),
        fetches_items_(layout.items * layout.width() > kMostCachedFactors) {}

  [[nodiscard]] T* user(Index quad) const { return users_ + quads_.users[quad] * shape_.width(); }

  [[nodiscard]] std::array<T*, kQuad> items(Index quad) const {
    const auto row = [&](Index j) { return items_ + item(quad, j) * shape_.width(); };
    return {row(0), row(1), row(2), row(3)};
  }

  [[nodiscard]] Float4 by_item(const float* numbers, Index quad) const {
    const auto of = [&](Index j) { return numbers[item(quad, j)]; };
    return Float4{of(0), of(1), of(2), of(3)};
  }

  // Items come at random, and users with gaps that defeat the hardware's prefetcher.
  void prefetch_after(Index quad) const {
    constexpr Index kUsersAhead = 24;
    constexpr Index kItemsAhead = 10;
    const auto later = [&](Index quads) { return std::min(quad + quads, quads_.count - 1); };
    if (fetches_users_) prefetch_aligned(user(later(kUsersAhead)), shape_.width());
    if (fetches_items_) {
      for (const float* row : items(later(kItemsAhead))) prefetch_aligned(row, shape_.width());
    }
  }

  [[nodiscard]] Residuals residuals(Index quad) const {
    const Float4 dots = shape_.dots(user(quad), items(quad));
    std::array<Float4, 2> entries;
    std::memcpy(entries.data(), quads_.entries + quad * kQuad, sizeof entries);
    Float4 targets = simd::shuffle(entries[0], entries[1], [](int lane) { return 2 * lane + 1; });
    const auto rated = simd::is_number(targets);
    if (item_biases_ != nullptr)
      targets -= user_biases_[quads_.users[quad]] + by_item(item_biases_, quad);
    const Float4 ones = rated ? Float4{1, 1, 1, 1} : Float4{};
    return {rated ? dots - targets : Float4{},
            quads_.weights != nullptr ? simd::load<Float4>(quads_.weights + quad * kQuad) : ones};
  }

  void add_to_biases(Index quad, Float4 to_user, Float4 to_items) const {
    if (item_biases_ == nullptr) return;
    user_biases_[quads_.users[quad]] += simd::sum(to_user);
    for (Index j = 0; j < kQuad; ++j) item_biases_[item(quad, j)] += to_items[j];
  }

 private:
  [[nodiscard]] Index item(Index quad, Index j) const {
    return quads_.entries[quad * kQuad + j].item;
  }

  Shape shape_;
  Quads quads_;
  T* users_;
  T* items_;
  T* user_biases_;
  T* item_biases_;
  bool fetches_users_;
  bool fetches_items_;
};

// Calls write(quad, read(quad)) for every quad. A write waits some 40 cycles for its read, and the
// next read for that write, so the two halves of the run take turns to fill each other's waits.
template <class Read, class Write>
void interleave(Index count, const Read& read, const Write& write) {
  const Index half = (count - 1) / 2;
  if (count == 0) return;
  auto low = read(0);
  for (Index quad = 0; quad < half; ++quad) {
    const auto high = read(half + 1 + quad);
    write(quad, low);
    low = read(quad + 1);
    write(half + 1 + quad, high);
  }
  write(half, low);
  if (count % 2 == 0) write(count - 1, read(count - 1));
}

template <class Shape>
[[gnu::flatten]] float error_loop(Shape shape, const Layout& layout, Quads quads,
                                  const float* point) {
  const QuadView x(shape, layout, quads, point);
  Float4 squares{};
  for (Index quad = 0; quad < quads.count; ++quad) {
    x.prefetch_after(quad);
    squares += x.residuals(quad).squares();
  }
  return simd::sum(squares);
}

template <class Shape>
[[gnu::flatten]] float gradient_loop(Shape shape, const Layout& layout, Quads quads,
                                     const float* point, float scale, float* sums) {
  const QuadView x(shape, layout, quads, point);
  const QuadView gradient(shape, layout, quads, sums);
  Float4 squares{};
  const auto find_slopes = [&](Index quad) {
    x.prefetch_after(quad);
    gradient.prefetch_after(quad);
    const Residuals residuals = x.residuals(quad);
    squares += residuals.squares();
    return scale * (residuals.weights * residuals.errors);
  };
  const auto accumulate = [&](Index quad, Float4 slopes) {
    const float* user_factors = x.user(quad);
    const auto item_factors = x.items(quad);
    float* user_sums = gradient.user(quad);
    const auto item_sums = gradient.items(quad);
    for (Index lane = 0; lane < shape.width(); lane += Shape::kLanes) {
      const auto user_vector = Shape::load(user_factors + lane);
      auto user_sum = Shape::load(user_sums + lane);
      for (Index j = 0; j < kQuad; ++j) user_sum += slopes[j] * Shape::load(item_factors[j] + lane);
      simd::store(user_sums + lane, user_sum);
      for (Index j = 0; j < kQuad; ++j) {
        simd::store(item_sums[j] + lane,
                    Shape::load(item_sums[j] + lane) + slopes[j] * user_vector);
      }
    }
    gradient.add_to_biases(quad, slopes, slopes);
  };
  if (quads.count == 0) return 0;
  // Each quad's slopes are found a turn early, so that its writes need not wait for them.
  Float4 next = find_slopes(0);
  for (Index quad = 0; quad < quads.count; ++quad) {
    const Float4 slopes = next;
    if (quad + 1 < quads.count) next = find_slopes(quad + 1);
    // An addition is lost if it races with one that still waits in another core's store buffer.
    if (quads.contended) std::atomic_thread_fence(std::memory_order_seq_cst);
    accumulate(quad, slopes);
  }
  return simd::sum(squares);
}

template <class Shape>
[[gnu::flatten]] float descent_loop(Shape shape, const Layout& layout, Quads quads, Descent descent,
                                    float* point) {
  const QuadView x(shape, layout, quads, point);
  Float4 squares{};
  // For one side of a quad.
  struct Move {
    Float4 lengths;
    Float4 decays;
  };
  const auto find_moves = [&](Index quad) {
    x.prefetch_after(quad);
    const Residuals residuals = x.residuals(quad);
    squares += residuals.squares();
    const auto move_by = [&](auto gains) {
      const Float4 rates =
          simd::at_most(gains * (descent.step * residuals.weights), descent.longest_step);
      // The decay must not carry a row past zero.
      return Move{-rates * residuals.errors, simd::at_most(descent.decay * rates, 1.0F / kQuad)};
    };
    return std::pair(move_by(descent.gains[quads.users[quad]]),
                     move_by(x.by_item(descent.gains + layout.users, quad)));
  };
  const auto take_moves = [&](Index quad, const std::pair<Move, Move>& moves) {
    const auto& [user, items] = moves;
    float* user_factors = x.user(quad);
    const auto item_factors = x.items(quad);
    const float user_keep = 1 - simd::sum(user.decays);
    const Float4 item_keeps = 1 - items.decays;
    for (Index lane = 0; lane < shape.width(); lane += Shape::kLanes) {
      const auto user_vector = Shape::load(user_factors + lane);
      auto new_user_vector = user_keep * user_vector;
      for (Index j = 0; j < kQuad; ++j) {
        const auto item_vector = Shape::load(item_factors[j] + lane);
        new_user_vector += user.lengths[j] * item_vector;
        simd::store(item_factors[j] + lane,
                    item_keeps[j] * item_vector + items.lengths[j] * user_vector);
      }
      simd::store(user_factors + lane, new_user_vector);
    }
    x.add_to_biases(quad, descent.bias_share * user.lengths, descent.bias_share * items.lengths);
  };
  interleave(quads.count, find_moves, take_moves);
  return simd::sum(squares);
}

}  // namespace

double sum_squared_errors(const Layout& layout, Quads quads, const float* x) {
  return with_row_shape(layout.width(),
                        [&](auto shape) { return error_loop(shape, layout, quads, x); });
}

double add_error_gradient(const Layout& layout, Quads quads, const float* x, float scale,
                          float* gradient) {
  return with_row_shape(layout.width(), [&](auto shape) {
    return gradient_loop(shape, layout, quads, x, scale, gradient);
  });
}

double descend_by_rating(const Layout& layout, Quads quads, Descent descent, float* x) {
  return with_row_shape(layout.width(),
                        [&](auto shape) { return descent_loop(shape, layout, quads, descent, x); });
}

}  // namespace hamsi::factorization
