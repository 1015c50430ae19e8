#pragma once

#include "origin/address_book.hpp"
#include "origin/pool.hpp"

namespace herdless::origin {

// One request to an origin and its answer. The head and the framing are always written afresh.
class Call {
 public:
  Call(const Settings& settings, Pool& pool, const net::Limits& limits)
      : settings_(settings), pool_(pool), limits_(limits) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { release_connection(); }

  void prepare(const http::RequestHead& request, const http::Framing& framing = {},
               std::string_view upgrade = {});
  // After prepare(), for a body with a length: it goes with the head. False if it is too large for that.
  bool attach_body(std::string_view whole);
  // With `tls`, the origin must prove that it is `host`.
  Task<net::Fault> connect(AddressBook& book, const net::TlsContext* tls = nullptr,
                           const std::string* host = nullptr);
  bool handshake_failed() const { return handshake_failed_; }
  bool is_on_reused_connection() const { return is_reused_; }
  Task<net::Fault> send_head();
  // After a 101 this sends raw bytes. It may run beside the reading methods.
  Task<net::Fault> send_body(std::string_view data, bool last);

  // Reads the next head, interim or final, and takes its hop-by-hop fields off.
  Task<net::Fault> read_head(http::ResponseHead& head);
  std::optional<uint64_t> length() const { return answer_framing_.length; }
  // Times out once nothing has moved in either direction for `patience`, or at `deadline`.
  Task<net::BodyPiece> read_body(Duration patience, Time deadline = net::never);
  // What has arrived already; Fault::again if that is nothing.
  net::BodyPiece take_body() { return connection_->reader.take_body(); }

  // Fails whatever is under way.
  void abort();
  const Settings& settings() const { return settings_; }

 private:
  Task<net::Fault> open_connection();
  Task<net::Fault> receive_head(http::ResponseHead& head);
  net::Fault accept_head(http::ResponseHead& head);
  void release_connection();

  const Settings& settings_;
  AddressBook* book_ = nullptr;
  const net::TlsContext* tls_ = nullptr;
  const std::string* host_ = nullptr;
  Pool& pool_;
  const net::Limits& limits_;
  std::unique_ptr<Connection> connection_;
  std::string head_text_;
  http::Framing request_framing_;
  http::Framing answer_framing_;
  Time last_sent_;
  int interim_count_ = 0;
  bool is_head_ = false;
  bool wants_upgrade_ = false;
  bool repeatable_ = false;
  bool may_reuse_ = false;
  bool is_reused_ = false;
  bool may_retry_ = false;  // the connection is a reused one, and no byte has come on it
  bool handshake_failed_ = false;
  bool has_sent_body_ = false;
  bool has_answer_ = false;
  bool reusable_ = false;
  bool sending_ = false;
  bool aborted_ = false;
};

}  // namespace herdless::origin
