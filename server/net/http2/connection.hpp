#pragma once

#include "net/http2/stream.hpp"
#include "net/task_group.hpp"

namespace herdless::net {

// One client's HTTP/2 connection. nghttp2 may not be entered from its own callbacks, so those only take
// notes, and handlers start and resume outside them.
class Http2Connection final : public Connection {
 public:
  Http2Connection(Server& server, Stream& stream, const Peer& peer);

  Task<> run(bool over_limit);
  void drain() override;

  // The rest is for its streams.
  Server& server() const { return server_; }
  const Peer& peer() const { return peer_; }
  nghttp2_session* session() const { return session_.get(); }
  // Sends what has been submitted, as far as the windows and the socket take it.
  void transmit();
  // For an upload that is being read. False if enough have one already.
  bool widen_window(int32_t id);
  void note_wide_window_gone() { --wide_windows_; }

 private:
  struct Callbacks;
  // Four TLS records.
  static constexpr size_t full_output = size_t{64} << 10U;

  Task<> read_frames();
  bool is_open() const;
  Time deadline() const;
  void meet_deadline();
  Fault receive();
  void start_handlers();
  Task<> serve(Http2Stream& stream);

  // True if there may be more.
  bool fill_output();
  void release_output();
  Task<> write_when_possible(Outgoing data);
  void break_off();
  void wake_reader_if_over();

  void count_reset();
  void end_with(uint32_t code);
  void refuse_further_streams();

  Server& server_;
  Stream& stream_;
  const Peer& peer_;
  std::list<Http2Stream> streams_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  TaskGroup tasks_;
  std::vector<int32_t> ready_;  // the streams whose handlers have yet to start
  std::string out_;
  size_t wide_windows_ = 0;

  Time idle_until_;
  Time head_due_ = never;    // while a head is incomplete
  Time goaway_due_ = never;  // between the notice of a shutdown and the last stream's id
  Time resets_forgiven_at_;

  bool over_limit_ = false;
  bool is_batching_ = false;  // more responses are about to follow
  bool is_blocked_ = false;   // the socket is full, and `out_` must stay as it is
  bool is_nudged_ = false;    // the wait for input was cancelled only to look at the state again
  bool is_draining_ = false;
  bool is_ending_ = false;
  bool is_broken_ = false;
};

}  // namespace herdless::net
