#pragma once

#include <algorithm>
#include <vector>

#include "support/range.hpp"

namespace hamsi::factorization {

inline Index padded_width(Index rank) { return rank <= 8 ? round_up(rank, 4) : round_up(rank, 16); }

// Where the parameters lie in x: a row of factors for each user and then each item, followed by
// a bias for each of those rows. Rows are padded with zeros to whole vectors. The zeros have no
// gradient, so they stay zero.
struct Layout {
  Index users;
  Index items;
  Index rank;
  bool biases;

  [[nodiscard]] Index rows() const { return users + items; }
  [[nodiscard]] Range user_rows() const { return {0, users}; }
  [[nodiscard]] Range item_rows() const { return {users, rows()}; }
  [[nodiscard]] Index width() const { return padded_width(rank); }
  [[nodiscard]] Index first_bias() const { return rows() * width(); }
  [[nodiscard]] Index bias_count() const { return biases ? rows() : 0; }
  [[nodiscard]] Index size() const { return first_bias() + bias_count(); }
  [[nodiscard]] Index packed_size() const { return rows() * rank + bias_count(); }

  [[nodiscard]] Range factors_of(Range rows) const {
    return {rows.begin * width(), rows.end * width()};
  }
  [[nodiscard]] Range biases_of(Range rows) const {
    return {first_bias() + rows.begin, first_bias() + rows.end};
  }

  // A tile holds the factors of whole rows from one side, or only biases.
  [[nodiscard]] bool holds_biases(Range tile) const { return tile.begin >= first_bias(); }
  [[nodiscard]] Range rows_of(Range tile) const {
    if (holds_biases(tile)) return {tile.begin - first_bias(), tile.end - first_bias()};
    return {tile.begin / width(), tile.end / width()};
  }

  // Each part's tiles are a share of the users and a share of the items, so that it sweeps about
  // the same rows that it holds in its cache for the ratings.
  [[nodiscard]] std::vector<Range> tiles(int parts) const {
    constexpr Index kTileSize = 2048;  // three of them fit in the first-level cache
    constexpr Index kMinRows = 48;     // enough for a matrix product to run at speed
    std::vector<Range> tiles;
    for (int part = 0; part < parts; ++part) {
      for (const Range side : {user_rows(), item_rows()}) {
        const Range mine = side.share(part, parts);
        for_each_chunk(mine, std::max(kMinRows, kTileSize / width()),
                       [&](Range rows) { tiles.push_back(factors_of(rows)); });
        if (biases)
          for_each_chunk(biases_of(mine), kTileSize, [&](Range tile) { tiles.push_back(tile); });
      }
    }
    return tiles;
  }
};

}  // namespace hamsi::factorization
