#pragma once

#include <span>
#include <vector>

#include "data/top_n.hpp"
#include "support/buffer.hpp"
#include "support/team.hpp"

namespace hamsi::factorization {

// Items laid out for finding the highest of offset + factors . query, for many queries at once.
class Catalog {
 public:
  // `factors` and `offsets` have a row for every item code. `codes` lists the items on offer.
  Catalog(std::span<const float> factors, Index rank, std::span<const float> offsets,
          std::span<const Code> codes);

  [[nodiscard]] Index rank() const { return rank_; }
  [[nodiscard]] Index size() const { return std::ssize(codes_); }

  // Each query's best items, best first, without those that it has seen. No score matrix is held.
  void find_best(std::span<const float> queries, ItemLists seen, TopLists results,
                 const Team& team) const;

 private:
  // Calls take(query, position, scores) for each vector of scores in the panel that starts at
  // `first`. If this is inlined into the search, GCC keeps the product's sums in memory, at half
  // the speed.
  template <class Take>
  [[gnu::noinline]] void score_panel(const float* queries, Index count, Index first,
                                     const Take& take) const;

  Index rank_;
  // By falling offset, so that good items come early and few displace them.
  std::vector<Code> codes_;
  std::vector<Code> positions_;  // by code; past the end for an item that is not on offer
  Buffer<float> offsets_;
  Buffer<float> panels_;  // kPanel items at a time, transposed
};

// Scales each row to a length of 1, unless it is zero.
void find_directions(std::span<const float> rows, Index rank, std::span<float> directions);

}  // namespace hamsi::factorization
