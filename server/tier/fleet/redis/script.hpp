#pragma once

#include "tier/fleet/redis/link.hpp"

namespace herdless::fleet {

// Lua whose every call is one atomic step, on keys of one cluster slot. The first argument names the step.
class Script {
 public:
  // `steps` defines functions in the table `steps`, and may use `call`, `now()` and `drop_unless()`.
  explicit Script(std::string_view steps);

  const std::string& text() const { return text_; }
  std::string command(const Words& keys, const Words& arguments) const;

 private:
  std::string text_;
  std::string digest_;  // the name by which Redis knows it
};

}  // namespace herdless::fleet
