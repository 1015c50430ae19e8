#pragma once

#include <memory>

#include "admin/json.hpp"
#include "net/address.hpp"

namespace herdless::app {

// One connection to a running herdless, for the command line. Its calls block.
class AdminClient {
 public:
  AdminClient(const net::Address& address, std::string token);
  ~AdminClient();

  // The reply's object, which has `error` if the request was refused. Throws if there is no reply.
  admin::Json post(const std::string& path, const admin::Json& body);

 private:
  struct Connection;

  net::Address address_;
  std::string token_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace herdless::app
