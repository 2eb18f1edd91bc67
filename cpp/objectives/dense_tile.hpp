#pragma once

#include <algorithm>
#include <span>
#include <type_traits>
#include <utility>

#include "objectives/features.hpp"
#include "support/simd.hpp"

namespace hamsi {

// The products of a few dense rows with a few outputs' weights, with the vectors laid along the
// columns. So no lane is spent on padding the outputs, and the rows need not be neighbours.
//
// Weights and their sums have a row of `stride` numbers for each output. Scores and slopes have one
// of `width` numbers for each example.
template <class Scalar>
class DenseTile {
 public:
  struct Layout {
    Index outputs = 1;
    Index stride = 0;
    Index width = 1;
  };

  DenseTile(const DenseRows<Scalar>& x, std::span<const Index> rows, Layout layout = {})
      : x_(x), rows_(rows), layout_(layout), last_(round_up(x.columns, kLanes) - kLanes) {}

  // scores = rows * weights' + offsets
  void multiply(const Scalar* weights, const Scalar* offsets, Scalar* scores) const {
    const auto [outputs, stride, width] = layout_;
    if (outputs < width) std::fill_n(scores, count() * width, 0);
    Lookahead next = lookahead(/*forward=*/true);
    for_each_group([&, stride = stride](Index output, auto size) {
      score_blocks<size>(weights + output * stride, offsets + output, scores + output, next);
    });
    for (Index i = count() / kBlock * kBlock; i < count(); ++i) {
      for (Index k = 0; k < outputs; ++k)
        scores[i * width + k] = offsets[k] + simd::dot(row(i), weights + k * stride, x_.columns);
    }
  }

  // sums += slopes' * rows
  void accumulate(const Scalar* slopes, Scalar* sums) const {
    Lookahead next = lookahead(/*forward=*/false);
    for_each_group([&](Index output, auto outputs) {
      Scalar* const own = sums + output * layout_.stride;
      Index column = 0;
      for (; column + kBlock * kLanes <= last_; column += kBlock * kLanes)
        add_sums<outputs, kBlock, false>(column, slopes + output, own, next);
      with_constant<kBlock>((last_ - column) / kLanes + 1, [&](auto vectors) {
        add_sums<decltype(outputs)::value, vectors, true>(column, slopes + output, own, next);
      });
    });
  }

 private:
  using Vector = simd::Native<Scalar>;
  static constexpr Index kLanes = simd::kLanes<Vector>;
  // A group of outputs keeps its sums in registers, for this many rows or vectors of columns.
  static constexpr int kBlock = 4;
  static constexpr int kMostInGroup = simd::kNativeLanes == 16 ? 6 : 3;

  // Fetches the rows that follow this tile, a few bytes for each vector that a product reads.
  struct Lookahead {
    const char* address;
    Index bytes_per_vector;

    void fetch(int vectors) {
      for (int i = 0; i < vectors; ++i, address += bytes_per_vector) __builtin_prefetch(address);
    }
  };

  // Calls body(constant), with a value from 1 to kMost as a constant.
  template <int kMost, class Body>
  static void with_constant(Index value, const Body& body) {
    if constexpr (kMost > 1) {
      if (value < kMost) return with_constant<kMost - 1>(value, body);
    }
    body(std::integral_constant<int, kMost>{});
  }

  [[nodiscard]] Index count() const { return std::ssize(rows_); }
  [[nodiscard]] Index groups() const { return ceil_div(layout_.outputs, kMostInGroup); }
  [[nodiscard]] const Scalar* row(Index i) const { return x_.values + rows_[i] * x_.columns; }

  // With one group memory is the limit, and keeps up best if each product asks for half. With more,
  // the backward product has time for all, and the forward one is 30% faster for asking nothing.
  [[nodiscard]] Lookahead lookahead(bool forward) const {
    const Index bytes = x_.columns * Index{sizeof(Scalar)};
    const Index early = groups() == 1 ? bytes / 2 : 0;
    const Range mine = forward ? Range{0, early} : Range{early, bytes};  // of each row's bytes
    return {reinterpret_cast<const char*>(row(count() - 1) + x_.columns) + count() * mine.begin,
            ceil_div(mine.size(), groups() * (last_ / kLanes + 1))};
  }

  template <class Body>
  void for_each_group(const Body& body) const {
    for (Index index = 0; index < groups(); ++index) {
      const Range group = share(layout_.outputs, index, groups());
      with_constant<kMostInGroup>(group.size(), [&](auto size) { body(group.begin, size); });
    }
  }

  // A row's last vector, with zeros past its end. Only intrinsics can load part of one.
  [[nodiscard]] Vector load_last(const Scalar* start) const {
    const auto count = static_cast<unsigned>(x_.columns - last_);
#ifdef __AVX512F__
    const unsigned mask = (1U << static_cast<unsigned>(count)) - 1;
    if constexpr (sizeof(Scalar) == 4) {
      return _mm512_maskz_loadu_ps(mask, start + last_);
    } else {
      return _mm512_maskz_loadu_pd(mask, start + last_);
    }
#elif defined(__AVX2__)
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(count * sizeof(Scalar) / 4),
                                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return Vector(_mm256_maskload_ps(reinterpret_cast<const float*>(start + last_), mask));
#else
    Vector vector{};
    for (unsigned lane = 0; lane < kLanes; ++lane)
      vector[lane] = lane < count ? start[last_ + lane] : 0;
    return vector;
#endif
  }

  template <int kOutputs>
  [[gnu::flatten, gnu::noinline]] void score_blocks(const Scalar* weights, const Scalar* offsets,
                                                    Scalar* __restrict scores,
                                                    Lookahead& ahead) const {
    Lookahead next = ahead;
    for (Index first = 0; first + kBlock <= count(); first += kBlock) {
      const Scalar* const starts[kBlock] = {row(first), row(first + 1), row(first + 2),
                                            row(first + 3)};
      Vector sums[kOutputs][kBlock];
      next.fetch(kBlock);
#pragma GCC unroll 32
      for (int k = 0; k < kOutputs * kBlock; ++k) {
        sums[k / kBlock][k % kBlock] =
            load_last(weights + k / kBlock * layout_.stride) * load_last(starts[k % kBlock]);
      }
      for (Index column = 0; column < last_; column += kLanes) {
        next.fetch(kBlock);
#pragma GCC unroll 32
        for (int k = 0; k < kOutputs * kBlock; ++k) {
          sums[k / kBlock][k % kBlock] +=
              simd::load<Vector>(weights + k / kBlock * layout_.stride + column) *
              simd::load<Vector>(starts[k % kBlock] + column);
        }
      }
#pragma GCC unroll 32
      for (int k = 0; k < kOutputs; ++k) {
        const auto totals = simd::sum_each<kLanes>(sums[k][0], sums[k][1], sums[k][2], sums[k][3]);
#pragma GCC unroll 4
        for (int i = 0; i < kBlock; ++i)
          scores[(first + i) * layout_.width + k] = totals[i] + offsets[k];
      }
    }
    ahead = next;
  }

  // For kVectors vectors from this column on. If kEnds, the last of them is the rows' last.
  template <int kOutputs, int kVectors, bool kEnds>
  [[gnu::flatten, gnu::noinline]] void add_sums(Index column, const Scalar* slopes,
                                                Scalar* __restrict target, Lookahead& ahead) const {
    Lookahead next = ahead;
    Vector sums[kOutputs * kVectors];
#pragma GCC unroll 32
    for (Vector& sum : sums) sum = Vector{};
    for (Index i = 0; i < count(); ++i) {
      Vector entries[kVectors];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) {
        entries[j] = kEnds && j == kVectors - 1 ? load_last(row(i))
                                                : simd::load<Vector>(row(i) + column + j * kLanes);
      }
      next.fetch(kVectors);
#pragma GCC unroll 32
      for (int k = 0; k < kOutputs * kVectors; ++k)
        sums[k] += slopes[i * layout_.width + k / kVectors] * entries[k % kVectors];
    }
    ahead = next;
#pragma GCC unroll 32
    for (int k = 0; k < kOutputs * kVectors; ++k) {
      Scalar* const own = target + k / kVectors * layout_.stride + column + k % kVectors * kLanes;
      if (kEnds && k % kVectors == kVectors - 1) {
        const Vector sum = sums[k];
        for (Index lane = 0; lane < x_.columns - last_; ++lane) own[lane] += sum[lane];
      } else {
        simd::store(own, simd::load<Vector>(own) + sums[k]);
      }
    }
  }

  DenseRows<Scalar> x_;
  std::span<const Index> rows_;
  Layout layout_;
  Index last_;  // the column at which a row's last vector starts
};

}  // namespace hamsi
