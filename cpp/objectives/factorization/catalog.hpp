#pragma once

#include <span>
#include <vector>

#include "objectives/factorization/seen.hpp"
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

  struct Results {
    Index length;  // places for each query in the next two; those past its count hold zeros
    std::span<Code> items;
    std::span<float> scores;
    std::span<Index> counts;
  };

  // Each query's best items, best first, without those that it has seen. No score matrix is held.
  void find_best(std::span<const float> queries, SeenItems seen, Results results,
                 const Team& team) const;

 private:
  class Search;

  Index rank_;
  Index code_count_;
  std::vector<Code>
      codes_;  // by falling offset, so that good items come early and few displace them
  std::vector<Code> positions_;  // by code; past the end for an item that is not on offer
  Buffer<float> offsets_;
  Buffer<float> panels_;  // kPanel items at a time, transposed
};

// Scales each row to a length of 1, unless it is zero.
void find_directions(std::span<const float> rows, Index rank, std::span<float> directions);

}  // namespace hamsi::factorization
