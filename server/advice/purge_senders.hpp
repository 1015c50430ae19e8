#pragma once

#include <map>
#include <set>
#include <string>

#include "http/message/head.hpp"

namespace herdless::advice {

// Remembers which loopback and private addresses have sent purges. It takes no note of a request that came
// from the internet, even through proxies, so a stranger can neither be listed nor fill the list.
class PurgeSenders {
 public:
  void add(const http::RequestHead& request, size_t weight);

  // The number of purges by their X-Forwarded-For, which ends with herdless's own peer.
  const std::map<std::string, size_t>& counts() const { return counts_; }
  // Whether browsers reach a public host from this address too, as they do through a proxy.
  bool relays_browsers(const std::string& address) const { return with_browsers_.contains(address); }

 private:
  std::map<std::string, size_t> counts_;
  std::set<std::string> with_browsers_;
};

}  // namespace herdless::advice
