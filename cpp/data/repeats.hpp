#pragma once

#include <span>

#include "data/id_index.hpp"
#include "support/team.hpp"

namespace hamsi {

// For each row, the first one that has the same user and the same item.
void find_first_rows(std::span<const Code> users, Index user_count, std::span<const Code> items,
                     Index item_count, std::span<Index> first_rows, const Team& team);

}  // namespace hamsi
