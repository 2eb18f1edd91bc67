#pragma once

#include <algorithm>
#include <vector>

#include "objectives/network/layout.hpp"
#include "objectives/network/sparse_batch.hpp"
#include "support/product.hpp"

// What both ways through a network do with panels.
namespace hamsi::network {

using Vector = simd::Native<float>;

inline constexpr Index kRows = 12;  // whole blocks of a product's registers

// target = product, or target += product
[[gnu::noinline]] inline void multiply(const Product<Vector>& product, float* target, Index stride,
                                       bool add) {
  product.for_each_vector([=](Index row, Index column, Vector value) {
    float* const at = target + row * stride + column;
    simd::store(at, add ? value + simd::load<Vector>(at) : value);
  });
}

// Calls body(panel, rows) for one part's share of all the panels' rows, in whole register blocks.
// With as many panels as parts or more, a part gets the same panels in every step.
template <class Body>
void share_panels(const std::vector<Panel>& panels, Index rows, Share share, const Body& body) {
  const Index blocks = ceil_div(rows, kRows);
  const Range mine = hamsi::share(std::ssize(panels) * blocks, share.part, share.parts);
  for (Index panel = mine.begin / blocks; panel * blocks < mine.end; ++panel) {
    const Index first = std::max<Index>(0, mine.begin - panel * blocks) * kRows;
    body(panels[panel], Range{first, std::min(rows, (mine.end - panel * blocks) * kRows)});
  }
}

}  // namespace hamsi::network
