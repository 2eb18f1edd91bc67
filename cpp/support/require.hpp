#pragma once

#include <stdexcept>

namespace hamsi {

// Guards an entry point of the core. Python sees a ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace hamsi
