#pragma once

#include "observe/metrics.hpp"
#include "policy/route.hpp"

namespace herdless::admin {

// What an operator can do about one reason on one route.
struct Advice {
  std::string text;
  std::string yaml = {};     // empty where no setting helps
  std::string warning = {};  // reads on from "Unsafe"
};

Advice advise(const observe::CauseCount& cause, const policy::Route& route, bool is_default_route);

}  // namespace herdless::admin
