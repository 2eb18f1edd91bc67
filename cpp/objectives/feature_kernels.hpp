#pragma once

#include <algorithm>
#include <span>
#include <type_traits>
#include <vector>

#include "objectives/dense_tile.hpp"
#include "objectives/features.hpp"
#include "support/prefetch.hpp"
#include "support/product.hpp"
#include "support/simd.hpp"

// The products of rows of features with weights: the only code that knows dense from sparse.
// A matrix of weights has a row of `width` numbers for each feature, where the width is 1 or a
// whole number of vectors.
namespace hamsi {

template <class Scalar>
Index padded_outputs(Index outputs) {
  return outputs == 1 ? 1 : round_up(outputs, simd::kLanes<simd::Native<Scalar>>);
}

template <class Scalar>
Index stored_entries(const DenseRows<Scalar>& x) {
  return x.rows * x.columns;
}

template <class Scalar, class Position>
Index stored_entries(const SparseRows<Scalar, Position>& x) {
  return x.starts[x.rows] - x.starts[0];
}

// Calls visit(column, value) for each stored entry of a row.
template <class Scalar, class Visit>
void for_each_entry(const DenseRows<Scalar>& x, Index row, const Visit& visit) {
  for (Index column = 0; column < x.columns; ++column)
    visit(column, x.values[row * x.columns + column]);
}

template <class Scalar, class Position, class Visit>
void for_each_entry(const SparseRows<Scalar, Position>& x, Index row, const Visit& visit) {
  const Index end = x.starts[row + 1];
  for (Index at = x.starts[row]; at < end; ++at) visit(Index{x.indices[at]}, x.values[at]);
}

// Fetches what `prefetch_row` will need to know.
template <class Scalar>
void prefetch_row_start(const DenseRows<Scalar>& /*x*/, Index /*row*/) {}

template <class Scalar, class Position>
void prefetch_row_start(const SparseRows<Scalar, Position>& x, Index row) {
  prefetch(x.starts + row);
}

// Fetches a row's first entries. The same count for all rows spares a mispredicted branch on each.
template <class Scalar>
void prefetch_row(const DenseRows<Scalar>& x, Index row, Index count) {
  prefetch_span(x.values + row * x.columns, count);
}

template <class Scalar, class Position>
void prefetch_row(const SparseRows<Scalar, Position>& x, Index row, Index count) {
  prefetch_span(x.values + x.starts[row], count);
  prefetch_span(x.indices + x.starts[row], count);
}

template <class Scalar>
Scalar dot_row(const DenseRows<Scalar>& x, Index row, const Scalar* weights) {
  return simd::dot(x.values + row * x.columns, weights, x.columns);
}

template <class Scalar, class Position>
[[gnu::always_inline]] inline Scalar dot_row(const SparseRows<Scalar, Position>& x, Index row,
                                             const Scalar* weights) {
  const Index end = x.starts[row + 1];
  Scalar even = 0;  // Two sums halve the chain of dependent additions.
  Scalar odd = 0;
  Index at = x.starts[row];
  for (; at + 2 <= end; at += 2) {
    even += x.values[at] * weights[x.indices[at]];
    odd += x.values[at + 1] * weights[x.indices[at + 1]];
  }
  return at < end ? even + odd + x.values[at] * weights[x.indices[at]] : even + odd;
}

// weights += scale * row
template <class Scalar>
void add_row(const DenseRows<Scalar>& x, Index row, Scalar scale, Scalar* weights) {
  simd::add_scaled(scale, x.values + row * x.columns, x.columns, weights);
}

template <class Scalar, class Position>
void add_row(const SparseRows<Scalar, Position>& x, Index row, Scalar scale, Scalar* weights) {
  for_each_entry(x, row, [=](Index column, Scalar value) { weights[column] += scale * value; });
}

// Of some weights, in blocks that combine in double.
template <class Scalar>
double squared_norm(std::span<const Scalar> weights) {
  double sum = 0;
  for_each_chunk({0, std::ssize(weights)}, 512, [&](Range block) {
    sum += simd::dot(&weights[block.begin], &weights[block.begin], block.size());
  });
  return sum;
}

// A few rows that are multiplied forward and then backward while they are in the cache.
template <class Rows, class Scalar>
class RowTile {
 public:
  // Scattered dense rows are gathered into `scratch`, since a matrix product needs one stride.
  RowTile(const Rows& x, std::span<const Index> rows, Index width, std::vector<Scalar>& scratch)
      : x_(x), rows_(rows), width_(width) {
    if constexpr (kDense) {
      if (width == 1) return;
      const auto is_gap = [](Index row, Index next) { return next != row + 1; };
      block_ = x.values + rows.front() * x.columns;
      if (std::ranges::adjacent_find(rows, is_gap) == rows.end()) return;
      scratch.resize(rows.size() * x.columns);
      for (Index i = 0; i < count(); ++i) {
        std::copy_n(x.values + rows[i] * x.columns, x.columns, &scratch[i * x.columns]);
      }
      block_ = scratch.data();
    }
  }

  // scores = rows * weights + offsets
  void multiply(const Scalar* weights, const Scalar* offsets, Scalar* scores) const {
    const Index width = width_;
    if (width == 1) {
      if constexpr (kDense) {
        if (count() > 1) return DenseTile(x_, rows_).multiply(weights, offsets, scores);
      }
      for (Index i = 0; i < count(); ++i) scores[i] = *offsets + dot_row(x_, rows_[i], weights);
    } else if constexpr (kDense) {
      const Product<Vector> product{
          {block_, x_.columns, 1}, {weights, width}, count(), x_.columns, width};
      product.for_each_vector([=](Index i, Index lane, Vector sum) {
        simd::store(scores + i * width + lane, sum + simd::load<Vector>(offsets + lane));
      });
    } else {
      for_each_vector([&](Index i, Index lane) {
        auto sum = simd::load<Vector>(offsets + lane);
        for_each_entry(x_, rows_[i], [&](Index column, Scalar value) {
          sum += value * simd::load<Vector>(weights + column * width + lane);
        });
        simd::store(scores + i * width + lane, sum);
      });
    }
  }

  // sums += rows' * slopes
  void accumulate(const Scalar* slopes, Scalar* sums) const {
    const Index width = width_;
    const auto add = [=](Index column, Index lane, Vector term) {
      Scalar* const sum = sums + column * width + lane;
      simd::store(sum, simd::load<Vector>(sum) + term);
    };
    if (width == 1) {
      if constexpr (kDense) {
        if (count() > 1) return DenseTile(x_, rows_).accumulate(slopes, sums);
      }
      for (Index i = 0; i < count(); ++i) {
        if (slopes[i] != 0) add_row(x_, rows_[i], slopes[i], sums);
      }
    } else if constexpr (kDense) {
      // This product reads only the cache, so it has time to fetch the rows that come next.
      const Scalar* next = x_.values + (rows_.back() + 1) * x_.columns;
      const Index ahead = std::min(count(), x_.rows - rows_.back() - 1);
      const Product<Vector> product{
          {block_, 1, x_.columns}, {slopes, width}, x_.columns, count(), width};
      product.for_each_vector([=](Index column, Index lane, Vector term) {
        add(column, lane, term);
        if (lane > 0) return;
        for (Index at = 0; at < ahead; at += 64 / sizeof(Scalar))
          __builtin_prefetch(next + column * ahead + at, 0, 2);
      });
    } else {
      for_each_vector([&](Index i, Index lane) {
        const auto slope = simd::load<Vector>(slopes + i * width + lane);
        for_each_entry(x_, rows_[i],
                       [&](Index column, Scalar value) { add(column, lane, value * slope); });
      });
    }
  }

 private:
  using Vector = simd::Native<Scalar>;
  static constexpr bool kDense = std::is_same_v<Rows, DenseRows<Scalar>>;

  [[nodiscard]] Index count() const { return std::ssize(rows_); }

  template <class Body>
  void for_each_vector(const Body& body) const {
    for (Index i = 0; i < count(); ++i) {
      for (Index lane = 0; lane < width_; lane += simd::kLanes<Vector>) body(i, lane);
    }
  }

  Rows x_;
  std::span<const Index> rows_;
  Index width_;
  const Scalar* block_ = nullptr;
};

}  // namespace hamsi
