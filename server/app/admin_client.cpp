#include "app/admin_client.hpp"

namespace herdless::app {
namespace {

origin::Endpoint endpoint_at(const net::Address& address) {
  const std::string loopback = address.ip().is_v6() ? "::1" : "127.0.0.1";
  return {"http://" + address.text(), address.ip().is_unspecified() ? loopback : address.host(),
          address.port()};
}

}  // namespace

AdminClient::AdminClient(const net::Address& address, std::string token)
    : book_(endpoint_at(address), {}), authority_(address.text()), token_(std::move(token)) {
  settings_.response_timeout = 1h;  // a refresh waits its turn in the origin's queue
}

void AdminClient::run(std::vector<Task<>> tasks) {
  running_ = tasks.size();
  loop_.post([&] {
    for (Task<>& task : tasks) loop_.spawn(run_one(std::move(task)));
  });
  loop_.run();
  if (error_) std::rethrow_exception(error_);
}

Task<> AdminClient::run_one(Task<> task) {
  try {
    co_await task;
  } catch (const std::exception&) {
    if (!error_) error_ = std::current_exception();
  }
  if (--running_ == 0 || error_) loop_.stop();
}

Task<admin::Json> AdminClient::post(std::string path, std::string body) {
  using net::Fault;
  http::RequestHead request{"POST", std::move(path), 11, {}};
  request.fields.add("Host", authority_);
  request.fields.add("Content-Type", "application/json");
  if (!token_.empty()) request.fields.add("Authorization", "Bearer " + token_);
  origin::Call call(settings_, pool_, limits_);
  call.prepare(request, {http::Framing::Kind::length, body.size()});

  http::ResponseHead head;
  std::string text;
  Fault fault = co_await call.connect(book_);
  if (fault == Fault::none) fault = co_await call.send_head();
  if (fault == Fault::none) fault = co_await call.send_body(body, true);
  if (fault == Fault::none) fault = co_await call.read_head(head);
  for (net::BodyPiece piece; fault == Fault::none && !piece.last; fault = piece.fault) {
    piece = co_await call.read_body(settings_.response_timeout);
    text.append(piece.data);
  }
  const std::string where = "the admin API at " + authority_;
  if (fault != Fault::none) {
    throw std::runtime_error(
        concat(where, ": ", net::explain_origin_fault(fault).text, "; is herdless running? See --admin"));
  }
  if (head.status == 401)
    throw std::runtime_error(where + " needs its token: give --config, or set HERDLESS_TOKEN");
  admin::Json reply = admin::Json::parse(text, nullptr, false);
  if (!reply.is_object())
    throw std::runtime_error(
        concat(where, " answered ", head.status, " and no JSON; is that the right port?"));
  co_return reply;
}

}  // namespace herdless::app
