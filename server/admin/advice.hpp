#pragma once

#include "proxy/worker.hpp"

namespace herdless::admin {

// What an operator can do about one reason on one route.
struct Advice {
  std::string text;
  std::string yaml = {};     // empty where no setting helps
  std::string warning = {};  // reads on from "Unsafe"
};

Advice advise(const observe::CauseCount& cause, const proxy::Site& site, const policy::Route& route,
              const cache::Settings& cache);

}  // namespace herdless::admin
