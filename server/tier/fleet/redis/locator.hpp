#pragma once

#include <list>

#include "tier/fleet/redis/link.hpp"

namespace herdless::fleet {

// Finds out which master has which slots, from the sentinels or the cluster's nodes.
class Locator {
 public:
  struct Range {
    size_t first;
    size_t last;
    origin::Endpoint master;
  };

  explicit Locator(const LinkContext& context);

  // With `skips_last`, the source that answered last time is asked last.
  // The result is empty if no source answered.
  Task<std::vector<Range>> locate(bool skips_last);
  const std::string& failure() const { return failure_; }

 private:
  struct Source : Address {
    using Address::Address;
    std::shared_ptr<Link> link;
  };

  std::vector<Range> ranges_in(const Reply& reply, const Source& source);
  // Any node of the cluster can be asked once the seeds have gone.
  void learn_of_nodes(const Reply& slots, const Source& asked);

  const LinkContext& context_;
  const Server& server_ = *context_.settings.server;
  const bool is_sentinel_ = server_.kind == Server::Kind::sentinel;
  std::list<Source> sources_;  // the next to ask comes first
  std::string failure_;
};

}  // namespace herdless::fleet
