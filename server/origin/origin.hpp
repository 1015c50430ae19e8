#pragma once

#include <deque>

#include "origin/address_book.hpp"
#include "origin/admission.hpp"

namespace herdless::origin {

// What all workers, and all routes with the same replicas, share about one origin.
struct Origin {
  Origin(const Settings& settings, const Resolver& resolver)
      : replicas(settings.replicas), admission(settings) {
    for (const Endpoint& replica : replicas) books.emplace_back(replica, resolver);
  }

  const std::vector<Endpoint> replicas;
  std::deque<AddressBook> books;  // one for each replica
  Admission admission;
};

}  // namespace herdless::origin
