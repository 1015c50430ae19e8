#include "net/http2/connection.hpp"

// The part of Http2Connection that keeps its streams within the memory budget. A request is accepted if there
// is room for its head and its window, and its handler starts once there is room for that too. Like an HTTP/1
// connection, it can always have one request and one handler, whatever others hold.
namespace herdless::net {
namespace {

// The frames of its coroutines, and the allowance of its response.
constexpr size_t handler_bytes = size_t{24} << 10U;
constexpr int32_t wide_window = 1 << 20;
// After this long, the worker's other connections have their turn before more handlers start.
constexpr Duration longest_turn = 2ms;
constexpr Duration raise_interval = 1s;

}  // namespace

// It reserves in steps, so that most requests do not write to counters that all workers share.
bool Http2Connection::try_hold_requests(size_t bytes) {
  constexpr size_t step = cache::Transit::allowance;
  if (!requests_.try_resize((bytes + step - 1) / step * step)) return false;
  request_bytes_ = bytes;
  return true;
}

bool Http2Connection::has_room_for_twice(size_t bytes) {
  const size_t held = request_bytes_;
  return try_hold_requests(2 * bytes) && try_hold_requests(held);
}

bool Http2Connection::admit(Http2Stream& stream, int32_t id, bool has_body) {
  const size_t bytes = stream.request_bytes(has_body);
  if (try_hold_requests(request_bytes_ + bytes)) {
    stream.reserved = bytes;
  } else if (unreserved_ == nullptr) {
    unreserved_ = &stream;
  } else {
    refuse(stream, id);
    return false;
  }
  ready_.push_back(id);
  return true;
}

// A client sends a refused request again (RFC 9113 section 8.7). The lower limit makes it wait until another
// stream has ended, and keeps it from using up its few retries at once.
void Http2Connection::refuse(Http2Stream& stream, int32_t id) {
  nghttp2_session_set_stream_user_data(session(), id, nullptr);
  streams_.erase(stream.place);
  if (streams_.size() < stream_limit_) set_stream_limit(streams_.size());
  nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
}

void Http2Connection::set_stream_limit(size_t limit) {
  limit = std::clamp<size_t>(limit, 1, server_.limits().max_streams);
  raise_due_ = limit < server_.limits().max_streams ? now() + raise_interval : never;
  if (std::exchange(stream_limit_, limit) == limit) return;
  const nghttp2_settings_entry setting{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<uint32_t>(limit)};
  nghttp2_submit_settings(session(), NGHTTP2_FLAG_NONE, &setting, 1);
}

// Wide windows only add speed, so they leave half of the room for further requests.
bool Http2Connection::widen_window(Http2Stream& stream, int32_t id) {
  const size_t bytes = request_bytes_ + wide_window;
  if (!has_room_for_twice(bytes) || !try_hold_requests(bytes)) return false;
  stream.reserved += wide_window;
  nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, id, wide_window);
  return true;
}

void Http2Connection::release(const Http2Stream& stream) {
  if (unreserved_ == &stream) unreserved_ = nullptr;
  try_hold_requests(request_bytes_ - stream.reserved);
}

void Http2Connection::start_handlers() {
  is_batching_ = true;
  const Time turn_ends = ready_.size() > 1 ? now() + longest_turn : never;
  size_t taken = 0;
  for (; taken < ready_.size(); ++taken) {
    // A stream that the client has reset meanwhile is gone, and has cost nothing.
    Http2Stream* stream = find_stream(ready_[taken]);
    if (stream == nullptr || is_ending_) continue;
    if ((taken > 0 && now() > turn_ends) || !handlers_.try_resize(running_handlers_ * handler_bytes)) break;
    tasks_.spawn(serve(*stream));
  }
  ready_.erase(ready_.begin(), ready_.begin() + static_cast<ptrdiff_t>(taken));
  is_batching_ = false;
  transmit();
  if (!ready_.empty() && !wake_deferred_) tasks_.spawn(start_deferred_handlers());
}

Task<> Http2Connection::start_deferred_handlers() {
  Event changed(server_.loop());
  wake_deferred_ = changed.notifier();
  for (Wake wake = Wake::ready; wake != Wake::cancelled && !ready_.empty();) {
    const cache::RoomWaiter waiter(handlers_, running_handlers_ * handler_bytes, cache::Need::piece,
                                   wake_deferred_);
    // There is room already if only the turn had ended.
    if (handlers_.try_resize(running_handlers_ * handler_bytes)) wake_deferred_();
    wake = co_await changed.wait(now() + server_.limits().send_timeout);
    // The running handlers may never end, as with event streams.
    if (wake == Wake::timeout) {
      for (const int32_t id : std::exchange(ready_, {})) {
        if (Http2Stream* stream = find_stream(id)) refuse(*stream, id);
      }
    }
    start_handlers();
  }
  wake_deferred_ = nullptr;
}

Task<> Http2Connection::serve(Http2Stream& stream) {
  struct Finisher {
    Http2Connection& self;
    Http2Stream& finished;
    ~Finisher() {
      finished.end();
      --self.running_handlers_;
      self.handlers_.resize((std::max<size_t>(self.running_handlers_, 1) - 1) * handler_bytes);
      if (self.wake_deferred_) self.wake_deferred_();
      self.streams_.erase(finished.place);
      if (self.streams_.empty()) self.idle_until_ = now() + self.server_.limits().idle_timeout;
      self.transmit();
    }
  } const finisher{*this, stream};
  ++running_handlers_;
  stream.begin();
  if (stream.may_yet_lack_body()) co_await stream.await_body();
  stream.finish_request();
  if (over_limit_) stream.incoming().fault = Fault::too_many_connections;
  co_await server_.handle(stream);
}

}  // namespace herdless::net
