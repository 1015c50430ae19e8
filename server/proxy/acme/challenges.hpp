#pragma once

#include "cache/job_thread.hpp"
#include "net/exchange.hpp"

namespace herdless::proxy {

struct WorkerContext;

// The web root in which an ACME client leaves its answers to HTTP-01 challenges (RFC 8555 section 8.3).
// It is thread-safe.
class Challenges {
 public:
  static constexpr std::string_view path = "/.well-known/acme-challenge/";

  explicit Challenges(std::string web_root);
  const std::string& web_root() const { return web_root_; }

  // Answers a request whose target starts with `path`.
  Task<> serve(WorkerContext& context, net::Exchange& client);

 private:
  const std::string web_root_;
  cache::JobThread reader_;  // so that no worker waits for the disk
};

}  // namespace herdless::proxy
