#include "objectives/network/network.hpp"

#include <array>
#include <numeric>
#include <utility>

#include "objectives/network/pass.hpp"

namespace hamsi::network {

Network::Network(Architecture architecture, std::span<const float> packed)
    : architecture_(std::move(architecture)) {
  const Layout layout(architecture_.sizes);
  require(std::ssize(packed) == layout.packed_size(), "the weights do not fit the layers");
  x_ = Buffer<float>(layout.size());
  layout.unpack(packed.data(), x_.data(), Team(1, 1));
}

void Network::score(const AnyFeatures& features, RandomKey key, std::span<float> scores,
                    const Team& team) const {
  constexpr Index kChunk = 96;
  const RowReader reader(features, architecture_.scaling);
  const Layout layout(architecture_.sizes);
  team.limited_to(reader.rows() / 12).run_shares(reader.rows(), [&](Range mine) {
    Pass pass(architecture_, layout, reader, std::min(kChunk, mine.size()));
    std::array<Index, kChunk> rows{};
    for_each_chunk(mine, kChunk, [&](Range chunk) {
      std::iota(rows.begin(), rows.end(), chunk.begin);
      pass.begin(x_.data(), std::span(rows).first(chunk.size()), key);
      pass.forward_alone();
      for (Index i = 0; i < chunk.size(); ++i) {
        // A saturating unit would hide a bad feature.
        view(&scores[(chunk.begin + i) * outputs()], {0, outputs()}) =
            view(pass.scores_of(i), {0, outputs()}).array() + pass.nan_unless_finite(i);
      }
    });
  });
}

}  // namespace hamsi::network
