#pragma once

#include <cstdint>
#include <vector>

#include "support/buffer.hpp"
#include "support/range.hpp"

namespace hamsi::network {

// A batch's slopes at some of a layer's units, without the zeros. Behind ReLU and dropout most are
// zero, so the gradient of the layer's weights needs only a fraction of a dense product's work.
class alignas(64) ActiveSlopes {
 public:
  static constexpr Index kInputs = 64;  // of each row, at a time

  // A row for each example.
  struct Rows {
    const float* data;
    Index stride;
    Index count;
  };

  // Takes these units' slopes, unless a dense product with this many inputs would be quicker, and
  // says whether it did.
  [[nodiscard]] bool gather(Rows slopes, Range units, Index inputs);

  // Takes up to kInputs of the same examples' inputs.
  void load(Rows values, Range inputs);

  // Writes the gradient for those inputs and for up to a panel of the units, a row for each input.
  // `gradient` has room for kInputs rows.
  void multiply(Range units, float* gradient) const;

 private:
  struct Slope {
    std::int32_t offset;  // of its example in `inputs_`
    float value;
  };

  Index first_unit_ = 0;
  std::vector<Slope> slopes_;  // unit by unit
  std::vector<Index> starts_;
  Buffer<float> inputs_;
};

}  // namespace hamsi::network
