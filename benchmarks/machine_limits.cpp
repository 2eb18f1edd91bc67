// What one core can do at best, for judging the kernels. docs/benchmarks.md has the command.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "support/buffer.hpp"
#include "support/random.hpp"
#include "support/simd.hpp"

namespace {

using namespace hamsi;
using Vector = simd::Native<float>;

constexpr Index kLanes = simd::kNativeLanes;
constexpr Index kRank = 32;
constexpr Index kVisits = 1 << 20;

volatile float sink = 0;

template <class Job>
double best_nanoseconds(const Job& job) {
  double best = 1e30;
  for (int round = 0; round < 15; ++round) {
    const auto began = std::chrono::steady_clock::now();
    job();
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - began;
    best = std::min(best, taken.count());
  }
  return best;
}

void arithmetic() {
  constexpr int kChains = 12;
  const double nanoseconds = best_nanoseconds([] {
    const float factor = sink;
    Vector chains[kChains];
    for (int j = 0; j < kChains; ++j) chains[j] = Vector{} + static_cast<float>(j);
    for (Index visit = 0; visit < kVisits; ++visit) {
      for (Vector& chain : chains) chain = chain * factor + factor;
    }
    for (const Vector& chain : chains) sink = simd::sum(chain);
  });
  std::printf("multiply-add: %.0f GFLOP/s\n", 2.0 * kLanes * kChains * kVisits / nanoseconds);
}

// The least that a rating costs: its item's row is read, or read and written.
void random_rows(Index rows) {
  Buffer<float> table(rows * kRank);
  std::ranges::fill(table, 0.0F);
  std::vector<std::int32_t> order(kVisits);
  for (Index visit = 0; visit < kVisits; ++visit)
    order[visit] = static_cast<std::int32_t>(RandomKey().below(visit, rows));
  const double reading = best_nanoseconds([&] {
    Vector sums[4][kRank / kLanes] = {};
    for (Index visit = 0; visit < kVisits; visit += 4) {
      for (Index j = 0; j < 4; ++j) {
        for (Index lane = 0; lane < kRank; lane += kLanes)
          sums[j][lane / kLanes] += simd::load<Vector>(&table[order[visit + j] * kRank + lane]);
      }
    }
    for (const auto& row : sums) {
      for (const Vector& sum : row) sink = simd::sum(sum);
    }
  });
  const double updating = best_nanoseconds([&] {
    float* const data = table.data();
    for (const Index row : order) {
      for (float* at = data + row * kRank; at < data + (row + 1) * kRank; at += kLanes)
        simd::store(at, simd::load<Vector>(at) + 1);
    }
  });
  std::printf("a random row of %ld: %.2f ns to read, %.2f ns to update\n", rows, reading / kVisits,
              updating / kVisits);
}

void stream() {
  Buffer<float> numbers(Index{1} << 27);
  std::ranges::fill(numbers, 0.0F);
  const double nanoseconds = best_nanoseconds([&] {
    sink = simd::dot(numbers.data(), numbers.data() + numbers.size() / 2, numbers.size() / 2);
  });
  std::printf("reading memory: %.0f GB/s\n",
              4.0 * static_cast<double>(numbers.size()) / nanoseconds);
}

}  // namespace

int main() {
  arithmetic();
  for (const Index rows : {200, 1'853, 13'372}) random_rows(rows);  // half of MovieLens's items
  stream();
}
