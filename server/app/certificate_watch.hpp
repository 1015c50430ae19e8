#pragma once

#include <map>

#include "config/config.hpp"
#include "net/connection_setup.hpp"

namespace herdless::app {

// Notices renewals by what the files hold, which no way of replacing them can hide.
class CertificateWatch {
 public:
  static constexpr Duration interval = 500ms;

  // Takes in each pair that has changed, has stayed so since the last call, and is whole. True if any has.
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
