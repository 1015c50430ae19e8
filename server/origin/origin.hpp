#pragma once

#include <deque>
#include <fstream>
#include <sstream>

#include "net/tls.hpp"
#include "origin/address_book.hpp"
#include "origin/admission/admission.hpp"

namespace herdless::origin {

inline std::string read_authorities(const Settings& settings) {
  std::ostringstream text;
  text << std::ifstream(settings.ca_file).rdbuf();
  return text.str();
}

// What all workers, and all routes with the same replicas, share about one origin.
struct Origin {
  Origin(const Settings& settings, const Resolver& resolver)
      : replicas(settings.replicas),
        authorities(read_authorities(settings)),
        verify(settings.verify),
        admission(settings) {
    for (const Endpoint& replica : replicas) {
      books.emplace_back(replica, resolver);
      if (replica.is_https() && !tls) tls = net::TlsContext::for_client(settings.ca_file, verify);
    }
  }

  bool is_that_of(const Settings& settings) const {
    return replicas == settings.replicas && authorities == read_authorities(settings) &&
           verify == settings.verify;
  }

  const std::vector<Endpoint> replicas;
  const std::string authorities;  // the text of ca_file
  const bool verify;
  std::shared_ptr<const net::TlsContext> tls;
  std::deque<AddressBook> books;  // one for each replica
  Admission admission;
};

}  // namespace herdless::origin
