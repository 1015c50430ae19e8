#include <set>

#include "net/http2/connection.hpp"

// The part of Http2Connection that keeps its streams within the memory budget. A request is accepted if there
// is room for its head and its window, and its handler starts once there is room for that too. Like an HTTP/1
// connection, it can always have one request and one handler, whatever others hold.
namespace herdless::net {
namespace {

// After this long, the worker's other connections have their turn before more handlers start.
constexpr Duration longest_turn = 2ms;
constexpr Duration raise_interval = 1s;

}  // namespace

// A lone request without a body fits in the connection's allowance, so it does not matter whose it is.
ClientShare& Http2Connection::share_for(Http2Stream& stream, bool has_body) {
  if (!has_body && own_share_.streams == 0) return own_share_;
  const std::optional<std::string> client = server_.client_behind(peer_, stream.incoming().head.fields);
  is_from_proxy_ = client.has_value();
  if (!client) return own_share_;
  return proxied_shares_.try_emplace(*client, server_.transit(), *client, true).first->second;
}

bool Http2Connection::admit(Http2Stream& stream, bool has_body) {
  stream.share = &share_for(stream, has_body);
  ++stream.share->streams;
  const size_t bytes = stream.request_bytes(has_body);
  if (stream.share->try_add(bytes)) {
    stream.reserved = bytes;
  } else if (unreserved_ == nullptr) {
    unreserved_ = &stream;
  } else {
    refuse(stream);
    return false;
  }
  ready_.push_back(stream.id);
  return true;
}

// A client sends a refused request again (RFC 9113 section 8.7). The lower limit makes it wait until another
// stream has ended, and keeps it from using up its few retries at once. A proxy keeps its limit, which its
// other clients need.
void Http2Connection::refuse(Http2Stream& stream) {
  const int32_t id = stream.id;
  nghttp2_session_set_stream_user_data(session(), id, nullptr);
  streams_.erase(stream.place);
  if (!is_from_proxy_ && streams_.size() < stream_limit_) set_stream_limit(streams_.size());
  nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
}

void Http2Connection::set_stream_limit(size_t limit) {
  limit = std::clamp<size_t>(limit, 1, limits().max_streams);
  raise_due_ = limit < limits().max_streams ? now() + raise_interval : never;
  if (std::exchange(stream_limit_, limit) == limit) return;
  const nghttp2_settings_entry setting{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<uint32_t>(limit)};
  nghttp2_submit_settings(session(), NGHTTP2_FLAG_NONE, &setting, 1);
}

void Http2Connection::release(Http2Stream& stream) {
  if (unreserved_ == &stream) unreserved_ = nullptr;
  if (stream.share == nullptr) return;
  stream.share->remove(stream.reserved);
  if (--stream.share->streams == 0 && stream.share->is_proxied)
    proxied_shares_.erase(proxied_shares_.find(stream.share->client));
}

void Http2Connection::start_handlers() {
  is_batching_ = true;
  const Time turn_ends = ready_.size() > 1 ? now() + longest_turn : never;
  bool has_started_one = false;
  const ClientShare* full = nullptr;
  std::erase_if(ready_, [&](int32_t id) {
    // A stream that the client has reset meanwhile is gone, and has cost nothing.
    Http2Stream* stream = find_stream(id);
    if (stream == nullptr || is_ending_) return true;
    if (stream->share == full || (has_started_one && now() > turn_ends)) return false;
    if (!stream->share->try_hold_handlers(1) && running_handlers_ > 0) {
      full = stream->share;
      return false;
    }
    tasks_.spawn(serve(*stream));
    return has_started_one = true;
  });
  is_batching_ = false;
  transmit();
  if (!ready_.empty() && !wake_deferred_) tasks_.spawn(start_deferred_handlers());
}

Task<> Http2Connection::start_deferred_handlers() {
  Event changed(server_.loop());
  wake_deferred_ = changed.notifier();
  for (Wake wake = Wake::ready; wake != Wake::cancelled && !ready_.empty();) {
    std::list<cache::RoomWaiter> waiters;
    std::set<ClientShare*> waiting;
    for (const int32_t id : ready_) {
      const Http2Stream* stream = find_stream(id);
      if (stream != nullptr && waiting.insert(stream->share).second)
        stream->share->wait_for_handler(waiters, wake_deferred_);
    }
    // There is room already if only the turn had ended.
    const auto has_room = [](ClientShare* share) { return share->try_hold_handlers(1); };
    if (running_handlers_ == 0 || std::ranges::any_of(waiting, has_room)) wake_deferred_();
    wake = co_await changed.wait(now() + limits().send_timeout);
    // The running handlers may never end, as with event streams.
    if (wake == Wake::timeout) {
      for (const int32_t id : std::exchange(ready_, {})) {
        if (Http2Stream* stream = find_stream(id)) refuse(*stream);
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
      --finished.share->running_handlers;
      finished.share->try_hold_handlers(0);
      if (self.wake_deferred_) self.wake_deferred_();
      self.streams_.erase(finished.place);
      if (self.streams_.empty()) self.idle_until_ = now() + self.limits().idle_timeout;
      self.transmit();
    }
  } const finisher{*this, stream};
  ++running_handlers_;
  ++stream.share->running_handlers;
  stream.has_begun = true;
  if (stream.may_yet_lack_body()) co_await stream.await_body();
  stream.finish_request();
  if (over_limit_) stream.incoming().fault = Fault::too_many_connections;
  co_await server_.handle(stream);
}

}  // namespace herdless::net
