#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "data/id_index.hpp"
#include "support/function_ref.hpp"

namespace hamsi {

// Gives each row the number of its text, in order of first appearance, and returns the first row
// that has each. The texts must stay valid until then.
std::vector<Index> number_texts(FunctionRef<std::string_view(Index row)> text_of,
                                std::span<Code> numbers);

}  // namespace hamsi
