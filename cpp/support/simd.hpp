#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

// Kernels are written once on the compiler's vector types, and take the width of the level that
// they are built for.
namespace hamsi::simd {

#ifdef __AVX512F__
inline constexpr int kNativeLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kNativeLanes = 8;
#else
inline constexpr int kNativeLanes = 4;
#endif

template <class T, int kCount>
struct VectorOf {
  using Type [[gnu::vector_size(kCount * sizeof(T))]] = T;
  using Unaligned [[gnu::vector_size(kCount * sizeof(T)), gnu::aligned(alignof(T))]] = T;
};

template <int kCount>
using Floats = typename VectorOf<float, kCount>::Type;
using Float4 = Floats<4>;

// The widest vector of T.
template <class T>
using Native = typename VectorOf<T, kNativeLanes * sizeof(float) / sizeof(T)>::Type;

template <class Vector>
using Lane = std::remove_cvref_t<decltype(std::declval<Vector>()[0])>;

template <class Vector>
inline constexpr int kLanes = sizeof(Vector) / sizeof(Lane<Vector>);

template <class Vector>
using Unaligned = typename VectorOf<Lane<Vector>, kLanes<Vector>>::Unaligned;

template <class Vector>
Vector load(const Lane<Vector>* source) {
  return *reinterpret_cast<const Unaligned<Vector>*>(source);
}

template <class Vector>
void store(Lane<Vector>* target, Vector value) {
  *reinterpret_cast<Unaligned<Vector>*>(target) = value;
}

// target += scale * source. On a short row, Eigen spends longer on aligning than this takes.
template <class T>
void add_scaled(T scale, const T* source, std::ptrdiff_t size, T* target) {
  using Vector = Native<T>;
  std::ptrdiff_t i = 0;
  for (; i + kLanes<Vector> <= size; i += kLanes<Vector>) {
    store(target + i, load<Vector>(target + i) + scale * load<Vector>(source + i));
  }
  for (; i < size; ++i) target[i] += scale * source[i];
}

template <class Vector>
Vector at_most(Vector value, Lane<Vector> limit) {
  const Vector limits = limit + Vector{};
  return value < limits ? value : limits;
}

template <class Vector>
auto is_number(Vector value) {
  return value == value;  // NOLINT(misc-redundant-expression): false for NaN
}

// A bit for each lane that is greater than `bar`. Vector types have no portable way to say this.
inline unsigned lanes_above(Native<float> value, float bar) {
#ifdef __AVX512F__
  return _mm512_cmp_ps_mask(value, _mm512_set1_ps(bar), _CMP_GT_OQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps(_mm256_cmp_ps(value, _mm256_set1_ps(bar), _CMP_GT_OQ));
#else
  unsigned lanes = 0;
  for (int lane = 0; lane < kNativeLanes; ++lane) lanes |= value[lane] > bar ? 1U << lane : 0U;
  return lanes;
#endif
}

// Lane i of the result is lane pick(i) of `low` followed by `high`.
template <class Vector, class Pick>
Vector shuffle(Vector low, Vector high, Pick /*pick*/) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
#ifdef __clang__
    return __builtin_shufflevector(low, high, Pick{}(kLane)...);
#else
    using Indices = typename VectorOf<Lane<decltype(low < high)>, kLanes<Vector>>::Type;
    return __builtin_shuffle(low, high, Indices{Pick{}(kLane)...});
#endif
  }(std::make_integer_sequence<int, kLanes<Vector>>{});
}

// Each lane becomes the sum of all lanes whose index is the same modulo kStride.
template <int kStride, class Vector>
Vector fold(Vector value) {
  if constexpr (kStride < kLanes<Vector>) {
    value = fold<2 * kStride>(value);
    value += shuffle(value, value, [](int lane) {
      return lane / kStride % 2 == 0 ? lane + kStride : lane - kStride;
    });
  }
  return value;
}

template <class Vector>
Lane<Vector> sum(Vector value) {
  return fold<1>(value)[0];
}

template <class T>
T dot(const T* left, const T* right, std::ptrdiff_t size) {
  using Vector = Native<T>;
  constexpr int kStep = kLanes<Vector>;
  Vector sums[4] = {};
  std::ptrdiff_t i = 0;
  for (; i + 4 * kStep <= size; i += 4 * kStep) {
    for (int j = 0; j < 4; ++j) {
      sums[j] += load<Vector>(left + i + j * kStep) * load<Vector>(right + i + j * kStep);
    }
  }
  for (; i + kStep <= size; i += kStep) sums[0] += load<Vector>(left + i) * load<Vector>(right + i);
  T rest = 0;
  for (; i < size; ++i) rest += left[i] * right[i];
  return rest + sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// Transposes a square of vectors: in each block of 2 kHalf rows and lanes, the two quarters off the
// diagonal trade places, and then the same within the quarters.
template <int kHalf = kNativeLanes / 2>
[[gnu::always_inline]] inline void transpose_square(Native<float>* rows) {
  constexpr auto kUpper = [](int lane) {
    return lane / kHalf % 2 == 0 ? lane : lane - kHalf + kNativeLanes;
  };
  constexpr auto kLower = [](int lane) { return decltype(kUpper){}(lane) + kHalf; };
#pragma GCC unroll 8
  for (int pair = 0; pair < kNativeLanes / 2; ++pair) {
    const int row = pair + pair / kHalf * kHalf;
    const Native<float> upper = shuffle(rows[row], rows[row + kHalf], kUpper);
    rows[row + kHalf] = shuffle(rows[row], rows[row + kHalf], kLower);
    rows[row] = upper;
  }
  if constexpr (kHalf > 1) transpose_square<kHalf / 2>(rows);
}

// Writes the transpose of a packed matrix, whose width is whole vectors, in rows of `stride`.
inline void transpose(const float* source, std::ptrdiff_t rows, std::ptrdiff_t width, float* target,
                      std::ptrdiff_t stride) {
  std::ptrdiff_t row = 0;
  for (; row + kNativeLanes <= rows; row += kNativeLanes) {
    for (std::ptrdiff_t column = 0; column < width; column += kNativeLanes) {
      Native<float> square[kNativeLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kNativeLanes; ++i)
        square[i] = load<Native<float>>(source + (row + i) * width + column);
      transpose_square(square);
#pragma GCC unroll 16
      for (int i = 0; i < kNativeLanes; ++i) store(target + (column + i) * stride + row, square[i]);
    }
  }
  for (; row < rows; ++row) {
    for (std::ptrdiff_t column = 0; column < width; ++column)
      target[column * stride + row] = source[row * width + column];
  }
}

// The sums of neighbouring lanes. Each group of kGroup lanes gets those of `low`, then of `high`.
template <int kGroup, class Vector>
Vector add_neighbours(Vector low, Vector high) {
  constexpr auto kEven = [](int lane) {
    constexpr int kHalf = kGroup / 2;
    return lane / kGroup * kGroup + lane % kHalf * 2 + lane % kGroup / kHalf * kLanes<Vector>;
  };
  constexpr auto kOdd = [](int lane) { return decltype(kEven){}(lane) + 1; };
  return shuffle(low, high, kEven) + shuffle(low, high, kOdd);
}

// The sums of four vectors, for little more than the cost of one. Lanes are added within groups
// first. Groups of four have the quickest shuffles, and one group for the whole vector ties up the
// fewest registers with their patterns.
template <int kGroup = 4, class Vector>
auto sum_each(Vector a, Vector b, Vector c, Vector d) {
  if constexpr (kLanes<Vector> < 4) {
    return std::array{sum(a), sum(b), sum(c), sum(d)};
  } else {
    Vector sums =
        add_neighbours<kGroup>(add_neighbours<kGroup>(a, b), add_neighbours<kGroup>(c, d));
    for (int lanes = kGroup; lanes > 4; lanes /= 2) sums = add_neighbours<kGroup>(sums, sums);
    sums = fold<kGroup>(sums);
    typename VectorOf<Lane<Vector>, 4>::Type first;
    std::memcpy(&first, &sums, sizeof first);
    return first;
  }
}

}  // namespace hamsi::simd
