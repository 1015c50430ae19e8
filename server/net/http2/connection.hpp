#pragma once

#include <map>

#include "net/http2/stream.hpp"
#include "net/task_group.hpp"

namespace herdless::net {

// One client's HTTP/2 connection. nghttp2 may not be entered from its own callbacks, so those only record
// what happened, and handlers start and resume outside them.
class Http2Connection final : public Connection {
 public:
  using Connection::Connection;

  Task<> run(bool over_limit) override;
  void drain() override;

  // Only its streams call the rest.
  Server& server() const { return server_; }
  const Peer& peer() const { return peer_; }
  nghttp2_session* session() const { return session_.get(); }
  // Sends what has been submitted, as far as the windows and the socket take it.
  void transmit();
  // Gives back what was reserved for a stream that is going.
  void release(Http2Stream& stream);

 private:
  struct Callbacks;

  Http2Stream* find_stream(int32_t id) const {
    return static_cast<Http2Stream*>(nghttp2_session_get_stream_user_data(session(), id));
  }
  nghttp2_session* new_session();
  Task<> read_frames();
  bool is_open() const;
  Time deadline() const;
  void handle_deadline();
  Fault receive();

  // These are in stream_admission.cpp.
  ClientShare& share_for(Http2Stream& stream, bool has_body);
  bool admit(Http2Stream& stream, bool has_body);
  void refuse(Http2Stream& stream);
  void set_stream_limit(size_t limit);
  void start_handlers();
  Task<> start_deferred_handlers();
  Task<> serve(Http2Stream& stream);

  bool is_output_full();
  // Returns true if there may be more to send.
  bool fill_output();
  void release_output();
  Task<> write_when_possible(Outgoing data);
  void abort();

  void count_reset();
  void end_with(uint32_t code);
  void refuse_further_streams();

  cache::Reservation output_{server_.transit(), peer_.client(), cache::Purpose::connection};
  ClientShare own_share_{server_.transit(), peer_.client(), false};
  std::map<std::string, ClientShare> proxied_shares_;  // of the clients behind a trusted proxy
  size_t running_handlers_ = 0;
  const Http2Stream* unreserved_ = nullptr;     // the one request that was accepted without room
  size_t stream_limit_ = limits().max_streams;  // as the client was last told
  std::function<void()> wake_deferred_;         // set while start_deferred_handlers() runs
  std::list<Http2Stream> streams_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_{new_session(), nghttp2_session_del};
  TaskGroup tasks_;
  std::vector<int32_t> ready_;  // the streams whose handlers have yet to start
  std::string out_;

  Time idle_until_ = now() + limits().head_timeout;
  Time head_due_ = never;    // while a head is incomplete
  Time goaway_due_ = never;  // between the notice of a shutdown and the last stream's id
  Time raise_due_ = never;   // while the stream limit is lowered
  Time resets_expire_at_;

  bool over_limit_ = false;
  bool is_batching_ = false;  // more responses are about to follow
  bool is_blocked_ = false;   // the socket is full, and `out_` must stay as it is
  bool is_from_proxy_ = false;
  bool is_paused_ = false;  // nghttp2 has more frames, but the batch is full
  bool is_draining_ = false;
  bool is_ending_ = false;
  bool is_broken_ = false;
};

}  // namespace herdless::net
