#pragma once

#include "net/http1/request_rules.hpp"
#include "net/server.hpp"

namespace herdless::net {

// One client's HTTP/1 connection. It also serves as the Exchange of its current request.
class Http1Connection final : public Connection, public Exchange {
 public:
  using Connection::Connection;
  ~Http1Connection() override { server_.return_workspace(std::move(workspace_)); }

  Task<> run(bool over_limit) override;
  void drain() override;

  const Peer& peer() const override { return peer_; }
  Incoming& incoming() override { return workspace_->incoming; }
  Task<BodyPiece> read_body() override;
  void stop_reading() override { stream_.cancel_reads(true); }
  Task<> send_interim(const http::ResponseHead& head) override;

  void watch_for_departure(std::function<void()> notify) override;
  bool has_left() const override { return state_.left; }
  void mark_endless() override;
  bool sends_from_files() const override { return !stream_.has_tls(); }

 private:
  struct ExchangeState {
    uint64_t received = 0;
    bool chunked = false;
    bool ends_at_close = false;  // the response has no framing
    bool closing = false;
    bool finished = false;
    bool tunnel = false;
    bool endless = false;
    bool left = false;
  };

  void begin_response(const http::HeadView& head, std::optional<uint64_t> length) override;
  Task<Fault> send(http::Bytes bytes, bool last) override;

  // Such a client seldom closes its side along with a request, so the cheaper waits will do.
  bool is_reused() const { return answered_ > 1; }
  Fault take_request() { return workspace_->reader.take_head(limits(), workspace_->new_request(11).head); }
  Task<Fault> read_rest_of_head();
  void charge_input_to(std::string_view client);
  void admit(Fault fault);
  void check_for_departure();

  std::unique_ptr<Workspace> workspace_;  // null while the connection is idle
  // This covers a large head or the buffer of an upload. Most requests need none.
  cache::Reservation input_;
  ExchangeState state_;
  std::function<void()> on_departure_;
  uint64_t answered_ = 0;
};

}  // namespace herdless::net
