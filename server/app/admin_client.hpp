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
  admin::Json get(const std::string& target);
  // Gives each piece of a reply that has no end. Throws if it is refused, and when it breaks off.
  void follow(const std::string& target, const std::function<void(std::string_view)>& take);

 private:
  struct Connection;
  // With a body it is a POST. With `take`, that gets the body of a 200.
  admin::Json call(const std::string& target, const std::string& body,
                   const std::function<void(std::string_view)>& take = nullptr);

  net::Address address_;
  std::string token_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace herdless::app
