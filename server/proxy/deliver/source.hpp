#pragma once

#include "cache/object/entry.hpp"
#include "http/message/head_view.hpp"
#include "net/body_source.hpp"
#include "policy/outcome.hpp"

namespace herdless::proxy {

// How a delivery ended. With any result but `done`, the client has been sent nothing yet.
struct Delivered {
  enum class Result : uint8_t {
    done,           // the response went out, was broken off, or has nobody left to read it
    look_again,     // the origin has a newer version than the source
    pass,           // the request must go to the origin as it came
    pass_unranged,  // the origin sent a range of a page with ESI, which is of no use
    failed,         // the client must get a stale copy, or else `status`
  };

  Result result = Result::done;
  policy::Reason reason = policy::Reason::none;
  int status = 0;
  Duration retry_after{};
};

// A body that is not all in memory.
class Stream : public net::BodySource {
 public:
  // Called once, before the head goes out, with the bytes that will be read. `size` is 0 if the response has
  // no body, and UINT64_MAX if the length is unknown. If it returns a result, the delivery ends with that.
  virtual Task<std::optional<Delivered>> open(uint64_t offset, uint64_t /*size*/) {
    seek(offset);
    co_return std::nullopt;
  }
  // Called before open() for a client that takes gzip. True means that the pieces will be compressed.
  virtual bool switch_to_gzip() { return false; }
};

// A full answer: its head, and a body that is an entry's, a stream, or else `bytes`.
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
