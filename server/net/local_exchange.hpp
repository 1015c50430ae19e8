#pragma once

#include "net/exchange.hpp"

namespace herdless::net {

// A request without a body that is made in this process, and that keeps its response.
class LocalExchange : public Exchange {
 public:
  LocalExchange(http::RequestHead request, Peer peer)
      : incoming_{std::move(request), {}, {}}, peer_(std::move(peer)) {}

  const Peer& peer() const override { return peer_; }
  Incoming& incoming() override { return incoming_; }

  // The response is broken off after the piece that passes this.
  size_t max_body = SIZE_MAX;

  std::optional<http::ResponseHead> head;
  std::string body;
  bool is_whole = false;

 protected:
  void begin_response(const http::HeadView& begun, std::optional<uint64_t>) override { head = begun.copy(); }
  Task<Fault> send(http::Bytes bytes, bool last) override {
    if (bytes.size > 0) body += bytes.text();
    is_whole = last;
    co_return body.size() > max_body ? Fault::body_too_large : Fault::none;
  }

 private:
  Incoming incoming_;
  Peer peer_;
};

}  // namespace herdless::net
