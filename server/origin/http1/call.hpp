#pragma once

#include "origin/call.hpp"
#include "origin/pool.hpp"

namespace herdless::origin {

// A call over HTTP/1.1. It writes the head and the framing itself, and never copies the client's.
class Http1Call final : public Call {
 public:
  Http1Call(const Settings& settings, Pool& pool, const net::Limits& limits)
      : settings_(settings), pool_(pool), limits_(limits) {}
  ~Http1Call() override;

  void prepare(const OutgoingRequest& request) override;
  Task<Connected> connect(Connector& connector, size_t replica) override;
  Task<net::Fault> send() override;
  Task<net::Fault> send_body(std::string_view data, bool last) override;
  Task<net::Fault> read_head(http::ResponseHead& head) override;
  std::optional<uint64_t> length() const override { return answer_framing_.length; }
  net::BodyPiece take_body() override { return connection_->reader.take_body(); }
  Task<net::BodyPiece> read_body(size_t room, Duration patience, Time deadline) override;
  void abort() override;

  // Opens a new connection and closes it again, without a request.
  Task<Connected> check(Connector& connector, size_t replica);

 private:
  Task<Connected> open_connection();
  net::Fault accept_head(http::ResponseHead& head);

  const Settings& settings_;
  Pool& pool_;
  const net::Limits& limits_;
  Connector* connector_ = nullptr;
  size_t replica_ = 0;
  std::unique_ptr<Connection> connection_;
  std::string head_text_;
  std::string_view whole_body_;
  http::Framing request_framing_;
  http::Framing answer_framing_;
  Time last_sent_;
  int interim_count_ = 0;
  bool is_head_ = false;
  bool wants_upgrade_ = false;
  bool repeatable_ = false;
  bool may_reuse_ = false;
  bool may_retry_ = false;  // the connection is a reused one, and no byte has come on it
  bool has_sent_body_ = false;
  bool has_answer_ = false;
  bool reusable_ = false;
  bool awaits_client_ = false;  // for more of the request's body
  bool aborted_ = false;
};

}  // namespace herdless::origin
