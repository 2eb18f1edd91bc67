#include "data/texts.hpp"

#include <cstdint>
#include <functional>
#include <limits>

#include "support/require.hpp"

namespace hamsi {
namespace {

// Open addressing, at most a quarter full.
class TextNumbers {
 public:
  // The text's number, which is the next one if the text is new.
  Code of(std::string_view text) {
    const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
    Slot& slot = slot_for(hash, [&](Code number) { return texts_[number] == text; });
    if (slot.number != kEmpty) return slot.number;
    require(texts_.size() < std::numeric_limits<Code>::max() - 1,
            "more than 2^31 - 2 distinct ids");
    const auto number = static_cast<Code>(texts_.size());
    slot = {hash, number};
    texts_.push_back(text);
    if (4 * texts_.size() > slots_.size()) grow();
    return number;
  }

 private:
  static constexpr Code kEmpty = -1;
  struct Slot {
    std::uint32_t hash = 0;
    Code number = kEmpty;
  };

  template <class Matches>
  Slot& slot_for(std::uint32_t hash, const Matches& matches) {
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.number == kEmpty || (slot.hash == hash && matches(slot.number))) return slot;
    }
  }

  void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    for (const Slot slot : old) {
      if (slot.number != kEmpty) slot_for(slot.hash, [](Code) { return false; }) = slot;
    }
  }

  std::vector<Slot> slots_{1024};
  std::vector<std::string_view> texts_;
};

}  // namespace

std::vector<Index> number_texts(FunctionRef<std::string_view(Index row)> text_of,
                                std::span<Code> numbers) {
  TextNumbers known;
  std::vector<Index> first_rows;
  for (Index row = 0; row < std::ssize(numbers); ++row) {
    numbers[row] = known.of(text_of(row));
    if (numbers[row] == std::ssize(first_rows)) first_rows.push_back(row);
  }
  return first_rows;
}

}  // namespace hamsi
