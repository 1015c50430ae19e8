#pragma once

#include "origin/admission/admission.hpp"

namespace herdless::origin {

// What all workers, and all routes with the same replicas, share about one origin.
struct Origin {
  explicit Origin(const Settings& settings) : replicas(settings.replicas), admission(settings) {}

  const std::vector<Endpoint> replicas;
  Admission admission;
};

}  // namespace herdless::origin
