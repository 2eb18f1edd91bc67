#pragma once

#include <span>
#include <string>

#include "support/range.hpp"

namespace hamsi {

// Reads or overwrites named fields, so that one list of a state serves both export and restore.
class StateVisitor {
 public:
  virtual ~StateVisitor() = default;
  virtual void array(const std::string& name, std::span<float> values) = 0;
  virtual void array(const std::string& name, std::span<double> values) = 0;
  // A count that must lie in [lowest, highest].
  virtual void count(const std::string& name, Index& value, Index lowest, Index highest) = 0;

  void number(const std::string& name, double& value) { array(name, std::span(&value, 1)); }
};

}  // namespace hamsi
