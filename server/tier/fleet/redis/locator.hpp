#pragma once

#include <list>
#include "tier/fleet/redis/link.hpp"

namespace herdless::fleet {

// Makes a node's links. It belongs to the node's loop.
struct Dialler {
  std::shared_ptr<Link> new_link(Link::Done on_message = [](const Reply&) {}) const {
    return std::make_shared<Link>(loop, settings, tls, std::move(on_message));
  }

  net::Loop& loop;
  const Settings& settings;
  origin::Resolver resolver;
  std::shared_ptr<const net::TlsContext> tls;
};

// Finds out which master has which slots, from the sentinels or the cluster's nodes.
class Locator {
 public:
  struct Range {
    size_t first;
    size_t last;
    origin::Endpoint master;
  };

  explicit Locator(const Dialler& dialler);

  // With `skips_last`, the source that answered last time is asked last.
  Task<> locate(bool skips_last);
  // This is empty if no source answered.
  const std::vector<Range>& ranges() const { return ranges_; }
  const std::string& failure() const { return failure_; }

 private:
  struct Source {
    Source(const origin::Endpoint& endpoint, const origin::Resolver& resolver)
        : address(endpoint, resolver) {}

    Address address;
    std::shared_ptr<Link> link = nullptr;
  };

  Task<> ask(Source& source);
  std::vector<Range> ranges_in(const Reply& reply, const Source& source);
  // Any node of the cluster can be asked once the seeds have gone.
  void learn_of_nodes(const Reply& slots, const Source& asked);

  const Dialler& dialler_;
  const Server& server_ = *dialler_.settings.server;
  std::list<Source> sources_;  // the next to ask comes first
  std::vector<Range> ranges_;
  std::string failure_;
};

}  // namespace herdless::fleet
