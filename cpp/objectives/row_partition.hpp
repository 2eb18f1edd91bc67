#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "support/buffer.hpp"
#include "support/peers.hpp"
#include "support/random.hpp"
#include "support/require.hpp"

namespace hamsi {

// The rows of a table, partitioned into subsets. Runs of rows are shuffled, so that each subset is
// a fair sample even if the rows are sorted by class.
//
// Terms are numbered through the rows of all processes, in order of rank. Rows are this process's.
class RowPartition {
 public:
  static constexpr Index kBytesPerRow = 2 * sizeof(Index);  // in order, and by subset

  RowPartition(Index rows, Index subsets, const Peers& peers)
      : subsets_(subsets),
        terms_(peers.total(rows)),
        first_term_(peers.total_before(rows)),
        all_(rows) {
    require(terms_ > 0, "there are no rows");
    require(subsets >= 1 && subsets <= terms_,
            "there must be from 1 subset to as many as there are rows");
    std::iota(all_.begin(), all_.end(), 0);
    if (subsets == 1) return;
    const Index run = std::clamp<Index>(rows / (256 * subsets), 1, 32);
    const Index runs = ceil_div(rows, run);
    const Permutation order(runs, RandomKey());
    by_subset_.reserve(rows);
    for (Index position = 0; position < runs; ++position) {
      const Index first = order[position] * run;
      for (Index row = first; row < std::min(first + run, rows); ++row) by_subset_.push_back(row);
    }
    for (Index subset = 0; subset < subsets; ++subset) {
      std::ranges::sort(share(rows, subset, subsets).of(std::span(by_subset_)));
    }
  }

  [[nodiscard]] Index terms() const { return terms_; }
  [[nodiscard]] Index first_term() const { return first_term_; }
  [[nodiscard]] std::span<const Index> all() const { return all_; }

  [[nodiscard]] std::span<const Index> of(Range subsets) const {
    if (subsets.size() == subsets_) return all_;
    const auto start_of = [&](Index subset) {
      return share(std::ssize(all_), subset, subsets_).begin;
    };
    return Range{start_of(subsets.begin), start_of(subsets.end)}.of(std::span(by_subset_));
  }

  // The rows of those terms that this process holds, valid until the next call.
  [[nodiscard]] std::span<const Index> among(std::span<const Index> terms) {
    if (std::ssize(all_) == terms_) return terms;
    picked_.clear();
    for (const Index term : terms) {
      if (Range{0, std::ssize(all_)}.contains(term - first_term_))
        picked_.push_back(term - first_term_);
    }
    return picked_;
  }

 private:
  Index subsets_;
  Index terms_;
  Index first_term_;
  Buffer<Index> all_;
  std::vector<Index> by_subset_;
  std::vector<Index> picked_;
};

}  // namespace hamsi
