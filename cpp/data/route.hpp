#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/id_index.hpp"
#include "support/buffer.hpp"

namespace hamsi {

// The processes that the rows of a table are to be sent to, by the key of each row.
class Route {
 public:
  Route(std::span<const Code> keys, std::span<const Code> target_by_key, Index targets);

  [[nodiscard]] Index rows() const { return std::ssize(targets_); }

  // Where each target's rows begin in an arranged column, followed by the number of rows.
  [[nodiscard]] const std::vector<Index>& bounds() const { return bounds_; }

  // Sorts a column by target. Unless `recode` is empty, each value becomes its entry there.
  void arrange(std::span<const Code> column, std::span<const Code> recode,
               std::span<Code> arranged) const;

 private:
  Buffer<std::uint16_t> targets_;
  std::vector<Index> bounds_;
};

}  // namespace hamsi
