#pragma once

#include <map>

#include "config/config.hpp"
#include "net/connection_setup.hpp"

namespace herdless::app {

// Detects renewed certificates by the files' contents, so it does not matter how they are replaced.
class CertificateWatch {
 public:
  static constexpr Duration interval = 500ms;

  // Loads each certificate and key that have changed, are the same as at the last call, and are valid.
  // Returns true if it loaded any.
  bool renew(std::vector<config::Listen>& listeners);

 private:
  struct Change {
    net::Certificate::Texts texts;
    bool is_judged = false;
  };
  using Changes = std::map<std::pair<size_t, size_t>, Change>;  // by the listener and the certificate

  Changes changes_;
};

std::vector<net::ConnectionSetupPtr> setups_of(const config::Config& config);

}  // namespace herdless::app
