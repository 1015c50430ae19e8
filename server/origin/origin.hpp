#pragma once

#include "origin/admission/admission.hpp"

namespace herdless::origin {

// What all workers, and all routes with the same replicas, share about one origin.
struct Origin {
  Origin(const Settings& settings, size_t fleet_limit)
      : replicas(settings.replicas), admission(settings, fleet_limit) {}

  const std::vector<Endpoint> replicas;
  Admission admission;
};

}  // namespace herdless::origin
