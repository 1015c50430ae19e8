#pragma once

#include <deque>

#include "net/tls.hpp"
#include "origin/address_book.hpp"
#include "origin/admission.hpp"

namespace herdless::origin {

// What all workers, and all routes with the same replicas, share about one origin.
struct Origin {
  Origin(const Settings& settings, const Resolver& resolver)
      : replicas(settings.replicas), ca_file(settings.ca_file), verify(settings.verify), admission(settings) {
    for (const Endpoint& replica : replicas) {
      books.emplace_back(replica, resolver);
      if (replica.is_https() && !tls) tls = net::TlsContext::for_client(ca_file, verify);
    }
  }

  bool is_that_of(const Settings& settings) const {
    return replicas == settings.replicas && ca_file == settings.ca_file && verify == settings.verify;
  }

  const std::vector<Endpoint> replicas;
  const std::string ca_file;
  const bool verify;
  std::shared_ptr<const net::TlsContext> tls;
  std::deque<AddressBook> books;  // one for each replica
  Admission admission;
};

}  // namespace herdless::origin
