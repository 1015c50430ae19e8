#pragma once

#include <nghttp2/nghttp2.h>

#include <list>

#include "net/http2/client_share.hpp"
#include "net/http2/request_builder.hpp"
#include "net/server.hpp"

namespace herdless::net {

class Http2Connection;

// One request on an HTTP/2 connection. It outlasts the protocol's stream until its handler ends.
class Http2Stream final : public Exchange {
 public:
  Http2Stream(Http2Connection& connection, int32_t number);
  ~Http2Stream() override;

  const Peer& peer() const override;
  Incoming& incoming() override { return workspace->incoming; }
  Task<BodyPiece> read_body() override;
  void stop_reading() override;
  Task<> send_interim(const http::ResponseHead& head) override;
  void watch_for_departure(std::function<void()> notify) override { on_departure_ = std::move(notify); }
  bool has_left() const override { return is_closed_ && !is_answered_; }
  void mark_endless() override;

  // The connection calls these as frames arrive. None of these resumes a coroutine.
  void take_data(std::string_view data);
  void take_end_of_request();
  void note_answered();
  void note_closed();
  void drain();
  // Appends `size` of the bytes that it has offered. Throws if they cannot be read.
  void give_data(std::string& out, size_t size);

  // The connection calls these before and after the handler. Some gateways end a GET with an empty frame, so
  // one that is left open must first show whether it has a body.
  bool may_yet_lack_body();
  Task<> await_body();
  void finish_request() {
    builder.finish(request_has_ended_ ? std::optional(arrived_.size()) : std::nullopt);
  }
  void end();

  // The most that its request can make this process hold, until the window is widened.
  size_t request_bytes(bool has_body);

  // The connection uses these.
  const int32_t id;
  std::unique_ptr<Workspace> workspace;
  RequestBuilder builder;
  std::list<Http2Stream>::iterator place;
  ClientShare* share = nullptr;  // null until its head is whole
  size_t reserved = 0;           // its part of what that share holds for requests
  bool has_begun = false;

 private:
  // An Event that is made when it is first needed, since a hit never waits.
  class Signal {
   public:
    Wait wait(Loop& loop, Time deadline) { return (event_ ? *event_ : event_.emplace(loop)).wait(deadline); }
    void notify() const {
      if (event_) event_->notifier()();
    }

   private:
    std::optional<Event> event_;
  };

  static ssize_t offer_data(nghttp2_session* session, int32_t number, uint8_t*, size_t room, uint32_t* flags,
                            nghttp2_data_source*, void*);

  void begin_response(const http::HeadView& head, std::optional<uint64_t> length) override;
  Task<Fault> send(http::Bytes bytes, bool last) override;
  void submit_interim(const http::HeadView& head);
  void widen_window();
  void reset(uint32_t code);

  Http2Connection& connection_;
  std::function<void()> on_departure_;

  std::string arrived_;
  std::string being_read_;
  uint64_t received_ = 0;
  Signal readable_;
  bool request_has_ended_ = false;
  bool is_reading_stopped_ = false;
  bool has_wide_window_ = false;

  http::Bytes unsent_;
  Signal sent_;
  bool unsent_is_last_ = false;
  bool is_deferred_ = false;
  bool is_answered_ = false;

  bool is_endless_ = false;
  bool is_closed_ = false;
};

}  // namespace herdless::net
