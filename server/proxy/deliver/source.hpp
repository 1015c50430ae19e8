#pragma once

#include "cache/object/entry.hpp"
#include "http/message/head_view.hpp"
#include "net/body_source.hpp"
#include "policy/outcome.hpp"

namespace herdless::proxy {

// With any result but `done`, the client has been sent nothing yet.
enum class Result : uint8_t {
  done,        // the response went out, was broken off, or has nobody left to read it
  look_again,  // the answer was not for this request, or the origin has a newer version
  pass,        // the request must go to the origin as it came
  failed,      // the client must get a stale copy, or else an error
};

// How an attempt to answer a request ended.
struct Delivered {
  static Delivered failure(int status, policy::Reason reason, Duration retry_after = {}) {
    return {Result::failed, reason, status, retry_after};
  }

  Result result = Result::done;
  policy::Reason reason = policy::Reason::none;
  int status = 0;
  Duration retry_after{};
};

// A body that is not all in memory.
class Stream : public net::BodySource {
 public:
  // Delivery calls this once, before the head goes out, with the bytes that it will read. `size` is 0 if the
  // response has no body, and UINT64_MAX if the length is unknown. If it returns a result, the delivery ends
  // with that.
  virtual Task<std::optional<Delivered>> open(uint64_t offset, uint64_t /*size*/) {
    seek(offset);
    co_return std::nullopt;
  }
  // Delivery calls this before open() if the client takes gzip. True means that the pieces will be
  // compressed.
  virtual bool switch_to_gzip() { return false; }
};

// A full answer. Its body is in `entry` or `stream`, or else in `bytes`.
struct Source {
  static Source of(const cache::Entry& entry, std::optional<Duration> age) {
    const cache::Answer answer = entry.answer();
    return {.head = {answer.status, answer.head}, .age = age, .entry = &entry};
  }

  http::HeadView head;
  std::optional<Duration> age = {};
  const cache::Entry* entry = nullptr;
  Stream* stream = nullptr;
  std::optional<uint64_t> length = {};  // of the stream
  http::Bytes bytes = {};
  // The origin saw the client's own method, conditions and range, and has applied them.
  bool is_as_asked = false;
};

}  // namespace herdless::proxy
