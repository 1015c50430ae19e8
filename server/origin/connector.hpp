#pragma once

#include <deque>
#include <fstream>
#include <sstream>

#include "net/tls.hpp"
#include "origin/address_book.hpp"

namespace herdless::origin {

inline std::string read_authorities(const Settings& settings) {
  std::ostringstream text;
  text << std::ifstream(settings.ca_file).rdbuf();
  return text.str();
}

// One way to reach an origin's replicas. Routes that check certificates differently each have one, so that
// they share no connection.
struct Connector {
  Connector(const Settings& settings, const Resolver& resolver)
      : replicas(settings.replicas),
        authorities(read_authorities(settings)),
        verify(settings.verify),
        tls_name(settings.tls_name) {
    for (const Endpoint& replica : replicas) {
      books.emplace_back(replica, resolver);
      if (replica.is_https() && !tls) tls = net::TlsContext::for_client(settings.ca_file, verify);
    }
  }

  bool is_that_of(const Settings& settings) const {
    return replicas == settings.replicas && verify == settings.verify && tls_name == settings.tls_name &&
           authorities == read_authorities(settings);
  }

  const std::vector<Endpoint> replicas;
  const std::string authorities;  // the text of ca_file
  const bool verify;
  const std::string tls_name;
  std::shared_ptr<const net::TlsContext> tls;
  std::deque<AddressBook> books;  // one for each replica
};

}  // namespace herdless::origin
