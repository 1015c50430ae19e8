#include "app/admin_client.hpp"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "http/text/text.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::app {
namespace {

namespace beast = boost::beast;
using Text = beast::http::string_body;

constexpr Duration time_to_connect = 2s;
constexpr Duration time_to_answer = 1h;  // a refresh waits its turn in the origin's queue
constexpr uint64_t largest_reply = uint64_t{1} << 30U;

}  // namespace

struct AdminClient::Connection {
  // Only Beast's asynchronous operations have a timeout.
  template <typename Start>
  void await(Duration patience, const Start& start) {
    stream.expires_after(patience);
    start([](const beast::error_code& error, auto...) {
      if (error) throw beast::system_error(error);
    });
    context.restart();
    context.run();
  }

  boost::asio::io_context context{1};
  beast::tcp_stream stream{context};
  beast::flat_buffer buffer;
};

AdminClient::AdminClient(const net::Address& address, std::string token)
    : address_(address), token_(std::move(token)) {}

AdminClient::~AdminClient() = default;

admin::Json AdminClient::post(const std::string& path, const admin::Json& body) {
  return call(path, admin::dump(body));
}

admin::Json AdminClient::get(const std::string& target) {
  return call(target, "");
}

void AdminClient::follow(const std::string& target, const std::function<void(std::string_view)>& take) {
  throw std::runtime_error(call(target, "", take).value("error", ""));
}

admin::Json AdminClient::call(const std::string& target, const std::string& body,
                              const std::function<void(std::string_view)>& take) {
  beast::http::request<Text> request(body.empty() ? beast::http::verb::get : beast::http::verb::post, target,
                                     11, body);
  request.set("Host", address_.text());
  request.set("Content-Type", "application/json");
  if (!token_.empty()) request.set("Authorization", "Bearer " + token_);
  request.prepare_payload();

  const std::string where = "the admin API at " + address_.text();
  beast::http::response_parser<Text> answer;
  answer.body_limit(take ? UINT64_MAX : largest_reply);
  answer.eager(!take);  // which would hold a chunk back until the next
  try {
    if (!connection_) {
      net::Address::Ip ip = address_.ip();
      if (ip.is_unspecified()) ip = boost::asio::ip::make_address(ip.is_v6() ? "::1" : "127.0.0.1");
      connection_ = std::make_unique<Connection>();
      connection_->await(time_to_connect, [&](auto done) {
        connection_->stream.async_connect({ip, address_.port()}, done);
      });
    }
    beast::http::write(connection_->stream, request);
    while (!answer.is_done()) {
      connection_->await(time_to_answer, [&](auto done) {
        beast::http::async_read_some(connection_->stream, connection_->buffer, answer, done);
      });
      if (take && answer.is_header_done() && answer.get().result_int() == 200)
        take(std::exchange(answer.get().body(), {}));
    }
    if (take && answer.get().result_int() == 200) return {{"error", "herdless has stopped"}};
  } catch (const beast::system_error& error) {
    connection_.reset();
    throw std::runtime_error(
        concat(where, ": ", error.code().message(), "; is herdless running? See --admin"));
  }
  if (!answer.keep_alive()) connection_.reset();

  const unsigned status = answer.get().result_int();
  if (status == 401)
    throw std::runtime_error(where + " needs its token: give --config, or set HERDLESS_TOKEN");
  admin::Json reply = admin::Json::parse(answer.get().body(), nullptr, false);
  if (!reply.is_object())
    throw std::runtime_error(concat(where, " answered ", status, " and no JSON; is that the right port?"));
  return reply;
}

}  // namespace herdless::app
