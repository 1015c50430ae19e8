#pragma once

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>

#include "admin/json.hpp"
#include "app/remote_commands.hpp"

namespace herdless::app {

// One connection to a running herdless, for the command line. Its calls block.
class AdminClient {
 public:
  explicit AdminClient(AdminTarget target) : target_(std::move(target)) {}

  // Sends a GET, or a POST if there is a body. Returns the reply's object, which has `error` if the request
  // was refused, and throws if there is no reply. With `take`, each piece of an endless 200 goes to that
  // function.
  admin::Json call(const std::string& target, const admin::Json& body = nullptr,
                   const std::function<void(std::string_view)>& take = nullptr);

 private:
  AdminTarget target_;
  boost::asio::io_context context_{1};
  boost::beast::tcp_stream stream_{context_};
  boost::beast::flat_buffer buffer_;
};

}  // namespace herdless::app
