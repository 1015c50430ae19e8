#pragma once

#include <functional>
#include <optional>

#include "admin/figures.hpp"
#include "net/exchange.hpp"

namespace herdless::admin {

struct Settings {
  std::optional<net::Address> listen = net::Address::parse("127.0.0.1", 9901);  // empty for `off`
  bool listen_is_default = true;
  std::string token;
};

// What the API needs of the rest of the process. It is called on the admin thread.
struct Backend {
  std::function<Figures()> figures;
};

class Api {
 public:
  Api(Settings settings, Backend backend) : settings_(std::move(settings)), backend_(std::move(backend)) {}

  Task<> serve(net::Exchange& client);

 private:
  struct Response;
  Response answer(const net::Incoming& incoming) const;
  bool is_authorised(const http::Fields& request) const;

  Settings settings_;
  Backend backend_;
};

}  // namespace herdless::admin
