#include "support/http2_client.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <utility>

namespace herdless::test {
namespace {

Http2Client& client_at(void* self) {
  return *static_cast<Http2Client*>(self);
}

std::string string_at(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

ssize_t read_unsent(nghttp2_session*, int32_t id, uint8_t* into, size_t room, uint32_t* flags,
                    nghttp2_data_source*, void* self) {
  Http2Client::Stream& stream = client_at(self).streams[id];
  if (stream.unsent.empty() && !stream.unsent_is_last) return NGHTTP2_ERR_DEFERRED;
  const size_t size = stream.unsent.copy(reinterpret_cast<char*>(into), room);
  stream.unsent.erase(0, size);
  if (stream.unsent.empty() && stream.unsent_is_last) *flags |= NGHTTP2_DATA_FLAG_EOF;
  return static_cast<ssize_t>(size);
}

}  // namespace

Http2Client::Http2Client(int socket) : socket_(socket) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session_callbacks_new(&callbacks);
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                    const uint8_t* value, size_t value_size, uint8_t, void* self) {
        Message& head = client_at(self).head_;
        if (name[0] == ':') {
          head.start_line = "HTTP/1.1 " + string_at(value, value_size) + " Status";
        } else {
          head.lines.push_back(string_at(name, name_size) + ": " + string_at(value, value_size));
        }
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks,
      [](nghttp2_session* session, uint8_t, int32_t id, const uint8_t* data, size_t size, void* self) {
        client_at(self).streams[id].body += string_at(data, size);
        return nghttp2_session_consume_connection(session, size);
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame* frame, void* self) {
        client_at(self).take_frame(*frame);
        return 0;
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](nghttp2_session*, int32_t id, uint32_t code, void* self) {
        client_at(self).streams[id].closed_with = code;
        return 0;
      });
  nghttp2_option* options = nullptr;
  nghttp2_option_new(&options);
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_peer_max_concurrent_streams(options, 10'000);
  nghttp2_option_set_max_send_header_block_length(options, size_t{1} << 20U);
  nghttp2_session_client_new2(&session_, callbacks, this, options);
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);
  const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1U << 20U};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &window, 1);
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, 1 << 24);
}

void Http2Client::take_frame(const nghttp2_frame& frame) {
  if (frame.hd.type == NGHTTP2_GOAWAY)
    goaways.emplace_back(frame.goaway.last_stream_id, frame.goaway.error_code);
  if (frame.hd.type != NGHTTP2_HEADERS && frame.hd.type != NGHTTP2_DATA) return;
  Stream& stream = streams[frame.hd.stream_id];
  if (frame.hd.type == NGHTTP2_HEADERS) stream.heads.push_back(std::exchange(head_, {}));
  stream.has_ended |= (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

Http2Client::Fields Http2Client::request(const std::string& target, const Fields& more,
                                         const std::string& method) {
  Fields fields{{":method", method}, {":scheme", "http"}, {":authority", "site.test"}, {":path", target}};
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

int32_t Http2Client::open(const Fields& fields, bool has_body) {
  return open_all(fields, 1, has_body).front();
}

std::vector<int32_t> Http2Client::open_all(const Fields& fields, size_t count, bool has_body) {
  const auto bytes = [](const std::string& text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> list;
  for (const auto& [name, value] : fields)
    list.push_back({bytes(name), bytes(value), name.size(), value.size(), 0});
  const nghttp2_data_provider body{{}, read_unsent};
  const std::lock_guard lock(mutex_);
  std::vector<int32_t> ids(count);
  for (int32_t& id : ids) {
    id = nghttp2_submit_request(session_, nullptr, list.data(), list.size(), has_body ? &body : nullptr,
                                nullptr);
    streams[id] = {};
  }
  exchange_bytes();
  return ids;
}

void Http2Client::send_data(int32_t id, std::string_view data, bool last) {
  const std::lock_guard lock(mutex_);
  streams[id].unsent += data;
  streams[id].unsent_is_last = last;
  nghttp2_session_resume_data(session_, id);
  exchange_bytes();
}

void Http2Client::reset(int32_t id) {
  const std::lock_guard lock(mutex_);
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
  exchange_bytes();
}

void Http2Client::exchange_bytes() {
  for (bool has_read = true; has_read && !is_closed;) {
    const uint8_t* frames = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_, &frames)) > 0;)
      out_ += string_at(frames, static_cast<size_t>(size));
    if (!out_.empty()) {
      const ssize_t sent = send(socket_, out_.data(), out_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      out_.erase(0, static_cast<size_t>(std::max<ssize_t>(sent, 0)));
    }
    std::array<uint8_t, 65536> block;
    const ssize_t size = recv(socket_, block.data(), block.size(), MSG_DONTWAIT);
    has_read = size > 0;
    is_closed = has_read ? nghttp2_session_mem_recv(session_, block.data(), static_cast<size_t>(size)) < 0
                         : size == 0 || errno != EAGAIN;
  }
}

bool Http2Client::wait_until(const std::function<bool()>& condition, std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    exchange_bytes();
    const bool holds = condition();
    if (holds || is_closed || std::chrono::steady_clock::now() > deadline) return holds;
    const bool has_more = nghttp2_session_want_write(session_) != 0;
    pollfd ready{socket_, static_cast<short>(out_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
    lock.unlock();
    // Briefly, since another thread may take the input that this one waits for.
    poll(&ready, 1, has_more ? 0 : 10);
  }
}

std::string Http2Client::take_body(int32_t id) {
  std::string taken = std::exchange(streams[id].body, {});
  nghttp2_session_consume_stream(session_, id, taken.size());
  return taken;
}

Message Http2Client::response(int32_t id) {
  std::string body;
  const Stream& stream = streams[id];
  wait_until([&] {
    body += take_body(id);
    return stream.has_ended || stream.closed_with;
  });
  Message answer = stream.heads.empty() ? Message() : stream.heads.back();
  answer.body = body;
  answer.complete = stream.has_ended;
  return answer;
}

}  // namespace herdless::test
