#include "net/http2/connection.hpp"

#include "observe/log.hpp"

namespace herdless::net {
namespace {

// Each stream's own window bounds what is held for it, so the connection's never has to hold anything up.
constexpr int32_t connection_window = 1 << 24;
// A full batch is four TLS records.
constexpr size_t full_output = size_t{64} << 10U;
constexpr size_t most_read_in_a_turn = size_t{64} << 10U;
// A client may reset a thousand streams at once, and then about thirty a second.
constexpr Duration time_per_reset = 30ms;
constexpr Duration longest_reset_debt = 1000 * time_per_reset;

// An idle connection holds no buffer.
thread_local std::string spare_output;

}  // namespace

Task<> Http2Connection::run(bool over_limit) {
  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<uint32_t>(limits().max_streams)},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<uint32_t>(limits().max_request_head)}}};
  nghttp2_submit_settings(session(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, 0, connection_window);
  over_limit_ = over_limit;
  tasks_.spawn(read_frames());
  auto ended = tasks_.join();
  co_await ended;
  if (!is_broken_) co_await stream_.close_gently(over_limit ? 2s : 30s);
}

Task<> Http2Connection::read_frames() {
  struct Closer {
    Http2Connection& self;
    ~Closer() {
      if (self.is_open()) self.abort();
      for (Http2Stream& stream : self.streams_) stream.note_closed();
      self.ready_.clear();
      if (self.wake_deferred_) self.wake_deferred_();
    }
  } const closer{*this};

  // A client's first requests come with its preface, and are answered with ours.
  for (Wake wake = Wake::ready; wake != Wake::cancelled;) {
    if (receive() != Fault::none) co_return;
    if (now() >= deadline()) handle_deadline();
    start_handlers();
    if (server_.is_draining() || (over_limit_ && nghttp2_session_get_last_proc_stream_id(session()) > 0))
      drain();
    if (!is_open()) co_return;
    wake = co_await stream_.readable_again(now(), deadline());
  }
}

bool Http2Connection::is_open() const {
  return !is_broken_ && (nghttp2_session_want_read(session()) != 0 ||
                         nghttp2_session_want_write(session()) != 0 || is_blocked_);
}

Time Http2Connection::deadline() const {
  if (is_ending_) return never;
  // A handler has timeouts of its own, and so does a write.
  const bool is_idle = streams_.empty() && !is_blocked_;
  return std::min(
      {head_due_, goaway_due_, raise_due_, is_idle ? idle_until_ : now() + limits().idle_timeout});
}

void Http2Connection::handle_deadline() {
  if (now() >= goaway_due_) return refuse_further_streams();
  if (now() >= raise_due_)
    return set_stream_limit(own_share_.has_room_for_twice(0) ? 2 * stream_limit_ : stream_limit_);
  if (now() >= head_due_) log_dropped(peer_, Fault::head_timeout);
  end_with(NGHTTP2_NO_ERROR);
}

Fault Http2Connection::receive() {
  thread_local std::array<char, most_read_in_a_turn> input;
  size_t size = 0;
  Stream::Read read;
  do {
    read = stream_.try_read(std::span(input).subspan(size));
    size += read.size;
  } while (read.fault == Fault::none && stream_.holds_input() && size < input.size());
  if (size > 0) {
    const ssize_t used =
        nghttp2_session_mem_recv(session(), reinterpret_cast<const uint8_t*>(input.data()), size);
    if (used < 0) {
      observe::log_warning("http2",
                           concat("dropped ", peer_.host, ": ", nghttp2_strerror(static_cast<int>(used))));
      return Fault::malformed;
    }
  }
  // A client that does not read our replies to its frames would make this queue grow without end.
  if (nghttp2_session_get_outbound_queue_size(session()) > 1000 + 4 * limits().max_streams)
    return Fault::send_timeout;
  return read.fault == Fault::again ? Fault::none : read.fault;
}

void Http2Connection::transmit() {
  for (bool has_more = true; has_more && !is_blocked_ && !is_broken_;) {
    has_more = fill_output();
    if (is_batching_ && !has_more) return;
    Outgoing data{out_, {}, {}};
    const Fault fault = stream_.try_write(data);
    if (fault == Fault::again) return tasks_.spawn(write_when_possible(data));
    release_output();
    if (fault != Fault::none) abort();
  }
  if (!is_open()) stream_.wake_reader();
}

// What the socket does not take stays in the buffer, so a batch is small unless there is room for a large
// one.
bool Http2Connection::is_output_full() {
  return out_.size() >= full_output ||
         (out_.size() >= cache::Transit::allowance / 2 && !output_.try_resize(2 * full_output));
}

bool Http2Connection::fill_output() {
  if (out_.empty() && out_.capacity() < spare_output.capacity()) out_.swap(spare_output);
  while (!is_output_full()) {
    const uint8_t* frames = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session(), &frames);
    if (size < 0) abort();
    if (size <= 0) return std::exchange(is_paused_, false);
    out_.append(reinterpret_cast<const char*>(frames), static_cast<size_t>(size));
  }
  return true;
}

void Http2Connection::release_output() {
  out_.clear();
  if (out_.capacity() > spare_output.capacity()) out_.swap(spare_output);
  out_.shrink_to_fit();
  output_.resize(0);
}

Task<> Http2Connection::write_when_possible(Outgoing data) {
  is_blocked_ = true;
  while (data.size() > 0 && !is_broken_) {
    const Fault fault = co_await stream_.write(data, limits().send_timeout);
    if (fault == Fault::send_timeout) {
      log_dropped(peer_, fault);
      stream_.reset_on_close();
    }
    out_.clear();
    fault == Fault::none ? static_cast<void>(fill_output()) : abort();
    data = {out_, {}, {}};
  }
  release_output();
  is_blocked_ = false;
  if (!is_open()) stream_.wake_reader();
}

void Http2Connection::abort() {
  is_broken_ = true;
  stream_.shut_down();
}

void Http2Connection::count_reset() {
  resets_expire_at_ = std::max(resets_expire_at_, now()) + time_per_reset;
  if (resets_expire_at_ - now() <= longest_reset_debt || is_ending_) return;
  observe::log_warning("resets", concat("dropped ", peer_.host, ": too many of its streams were reset"));
  end_with(NGHTTP2_ENHANCE_YOUR_CALM);
}

void Http2Connection::end_with(uint32_t code) {
  is_ending_ = true;
  nghttp2_session_terminate_session(session(), code);
}

// RFC 9113 section 6.8: a notice first, and the last stream's id a round trip later, so that no request that
// is on its way is lost.
void Http2Connection::drain() {
  if (std::exchange(is_draining_, true) || !is_open()) return;
  nghttp2_submit_shutdown_notice(session());
  transmit();
  nghttp2_submit_ping(session(), NGHTTP2_FLAG_NONE, nullptr);
  goaway_due_ = now() + drain_grace;
  for (Http2Stream& stream : streams_) stream.drain();
  stream_.wake_reader();
}

void Http2Connection::refuse_further_streams() {
  if (std::exchange(goaway_due_, never) == never) return;
  nghttp2_submit_goaway(session(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(session()),
                        NGHTTP2_NO_ERROR, nullptr, 0);
}

}  // namespace herdless::net
