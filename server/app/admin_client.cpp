#include "app/admin_client.hpp"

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

admin::Json AdminClient::call(const std::string& target, const admin::Json& body,
                              const std::function<void(std::string_view)>& take) {
  // Only Beast's asynchronous operations have a timeout.
  const auto await = [this](Duration timeout, const auto& start) {
    stream_.expires_after(timeout);
    start([](const beast::error_code& error, auto...) {
      if (error) throw beast::system_error(error);
    });
    context_.restart();
    context_.run();
  };
  beast::http::request<Text> request(body.is_null() ? beast::http::verb::get : beast::http::verb::post,
                                     target, 11, body.is_null() ? "" : admin::dump(body));
  request.set("Host", target_.address.text());
  request.set("Content-Type", "application/json");
  if (!target_.token.empty()) request.set("Authorization", "Bearer " + target_.token);
  request.prepare_payload();

  const std::string where = "the admin API at " + target_.address.text();
  beast::http::response_parser<Text> answer;
  answer.body_limit(take ? UINT64_MAX : largest_reply);
  answer.eager(!take);  // an eager parser would hold a chunk back until the next
  try {
    if (!stream_.socket().is_open()) {
      net::Address::Ip ip = target_.address.ip();
      if (ip.is_unspecified()) ip = boost::asio::ip::make_address(ip.is_v6() ? "::1" : "127.0.0.1");
      buffer_.clear();
      await(time_to_connect, [&](auto done) { stream_.async_connect({ip, target_.address.port()}, done); });
    }
    beast::http::write(stream_, request);
    while (!answer.is_done()) {
      await(time_to_answer, [&](auto done) { beast::http::async_read_some(stream_, buffer_, answer, done); });
      if (take && answer.is_header_done() && answer.get().result_int() == 200)
        take(std::exchange(answer.get().body(), {}));
    }
    if (take && answer.get().result_int() == 200) return {{"error", "herdless has stopped"}};
  } catch (const beast::system_error& error) {
    throw std::runtime_error(
        concat(where, ": ", error.code().message(), "; is herdless running? See --admin"));
  }
  if (!answer.keep_alive()) stream_.close();

  const unsigned status = answer.get().result_int();
  if (status == 401)
    throw std::runtime_error(where + " needs its token: give --config, or set HERDLESS_TOKEN");
  admin::Json reply = admin::Json::parse(answer.get().body(), nullptr, false);
  if (!reply.is_object())
    throw std::runtime_error(concat(where, " answered ", status, " and no JSON; is that the right port?"));
  return reply;
}

}  // namespace herdless::app
