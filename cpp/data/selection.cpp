#include "data/selection.hpp"

#include <bit>
#include <functional>

namespace hamsi {
namespace {

// A threshold that at least `count` of the scores are above, and mostly few more; or else
// -infinity. The scores are split into groups, and it is the highest of their maxima that `count`
// others exceed.
float first_threshold(std::span<const float> scores, Index count) {
  using Vector = TopSelection::Vector;
  constexpr float kLowest = TopSelection::kLowest;
  constexpr Index kLanes = simd::kNativeLanes;
  constexpr Index kMostGroups = 256;
  const Index groups = round_up(3 * count, kLanes);
  if (groups > std::min(kMostGroups, std::ssize(scores))) return kLowest;
  alignas(64) std::array<float, kMostGroups> maxima;
  for (Index group = 0; group < groups; group += kLanes) {
    Vector highest = kLowest + Vector{};
    for (Index at = group; at < std::ssize(scores); at += groups) {
      const auto next = simd::load<Vector>(&scores[at]);
      highest = next > highest ? next : highest;
    }
    simd::store(&maxima[group], highest);
  }
  Vector thresholds = kLowest + Vector{};
  for (Index group = 0; group < groups; group += kLanes) {
    const auto own = simd::load<Vector>(&maxima[group]);
    decltype(own > own) above{};
    for (Index other = 0; other < groups; ++other) above -= maxima[other] > own;  // true is -1
    thresholds = ((above >= static_cast<int>(count)) & (own > thresholds)) ? own : thresholds;
  }
  float threshold = kLowest;
  for (Index lane = 0; lane < kLanes; ++lane) threshold = std::max(threshold, thresholds[lane]);
  return threshold;
}

std::uint64_t bit_of(Code item) { return std::uint64_t{1} << (static_cast<unsigned>(item) % 64); }

}  // namespace

TopSelection::TopSelection(ItemOrder order, ItemLists seen, TopLists results, Index tile_size)
    : order_(order),
      seen_(seen),
      results_(results),
      known_codes_{0, std::ssize(order.positions)},
      words_(ceil_div(known_codes_.size(), 64)),
      seen_bits_(tile_size * words_),
      heaps_(tile_size),
      prefix_(std::min(kPrefix, order.padded_size)),
      prefix_scores_(std::min(tile_size, kQueriesPerPrefix) * prefix_) {}

void TopSelection::mark_seen(Range tile, bool on) {
  for (Index query = 0; query < tile.size(); ++query) {
    const Range known = known_codes_;
    std::uint64_t* const words = seen_bits_.data() + query * words_;
    for (const Code item : seen_.of(tile.begin + query)) {
      if (known.contains(item)) words[item / 64] = on ? words[item / 64] | bit_of(item) : 0;
    }
  }
}

void TopSelection::filter_prefixes(Range rows, Index first_query) {
  for (Index row = 0; row < rows.size(); ++row) {
    const std::span scores(prefix_scores_.data() + row * prefix_, prefix_);
    for (const Code item : seen_.of(rows.begin + row)) {
      if (known_codes_.contains(item) && order_.positions[item] < prefix_)
        scores[order_.positions[item]] = kLowest;
    }
    thresholds_[first_query + row] = first_threshold(scores, results_.length);
    for (Index position = 0; position < prefix_; position += simd::kNativeLanes)
      filter(first_query + row, position, simd::load<Vector>(&scores[position]));
  }
}

void TopSelection::insert(Index query, Index first, Vector scores, unsigned lanes) {
  std::vector<Candidate>& heap = heaps_[query];
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    const Candidate candidate{scores[lane], order_.codes[first + lane]};
    const std::uint64_t word = seen_bits_[query * words_ + candidate.item / 64];
    if ((word & bit_of(candidate.item)) != 0 || candidate.score <= thresholds_[query]) continue;
    if (std::ssize(heap) == results_.length) {
      std::ranges::pop_heap(heap, std::less{});
      heap.pop_back();
    }
    heap.push_back(candidate);
    std::ranges::push_heap(heap, std::less{});
    if (std::ssize(heap) == results_.length) thresholds_[query] = heap.front().score;
  }
}

void TopSelection::write_list(Index query, Index row) {
  const Index length = results_.length;
  std::vector<Candidate>& heap = heaps_[query];
  std::ranges::sort_heap(heap, std::less{});
  results_.counts[row] = std::ssize(heap);
  heap.resize(length);
  for (Index place = 0; place < length; ++place) {
    results_.items[row * length + place] = heap[place].item;
    results_.scores[row * length + place] = heap[place].score;
  }
  heap.clear();
}

}  // namespace hamsi
