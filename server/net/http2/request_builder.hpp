#pragma once

#include "net/http1/request_rules.hpp"

namespace herdless::net {

// Turns a stream's fields into a request that HTTP/1.1 can carry, and can read in one way only.
class RequestBuilder {
 public:
  // `request` must be empty.
  RequestBuilder(Incoming& request, const Limits& limits) : request_(request), limits_(limits) {}

  // These return false once the fields are so far past the limit that the stream should be reset.
  bool add(std::string_view name, std::string_view value);
  bool add_trailer(std::string_view name, std::string_view value);
  // `body_size` is set if the whole body has come already.
  void finish(std::optional<size_t> body_size);
  size_t head_size() const { return std::min(head_size_, limits_.max_request_head); }

 private:
  Fault take(std::string_view name, std::string_view value);

  Incoming& request_;
  const Limits& limits_;
  std::string cookies_;
  size_t head_size_ = 0;
  size_t trailers_size_ = 0;
};

}  // namespace herdless::net
