#include "net/http2/request_builder.hpp"

#include <algorithm>
#include <cstring>

namespace herdless::net {
namespace {

constexpr size_t line_overhead = 4;

// nghttp2 refuses these too, but the framing of the request to the origin must not depend on it.
bool is_one_line(std::string_view value) {
  // This skips eight bytes at a time while all of them are above a carriage return.
  constexpr uint64_t ones = 0x0101010101010101;
  for (uint64_t word = 0; value.size() >= sizeof(word); value.remove_prefix(sizeof(word))) {
    std::memcpy(&word, value.data(), sizeof(word));
    if (((word - ones * ('\r' + 1)) & ~word & ones * 0x80) != 0) break;
  }
  return std::ranges::none_of(value, [](char c) { return c == '\r' || c == '\n' || c == '\0'; });
}

}  // namespace

bool RequestBuilder::add(std::string_view name, std::string_view value) {
  head_size_ += name.size() + value.size() + line_overhead;
  if (request_.fault == Fault::none) request_.fault = take(name, http::trim(value));
  return head_size_ <= 16 * limits_.max_request_head;
}

bool RequestBuilder::add_trailer(std::string_view name, std::string_view value) {
  trailers_size_ += name.size() + value.size() + line_overhead;
  return trailers_size_ <= limits_.max_trailers;
}

Fault RequestBuilder::take(std::string_view name, std::string_view value) {
  http::RequestHead& head = request_.head;
  if (name == ":path" && value.size() > limits_.max_target) return Fault::target_too_long;
  if (head_size_ > limits_.max_request_head) return Fault::head_too_large;
  if (!is_one_line(value)) return Fault::malformed;
  if (name == ":method") {
    if (!http::is_token(value)) return Fault::malformed;
    head.method = value;
  } else if (name == ":path") {
    if ((!value.starts_with('/') && value != "*") || std::ranges::any_of(value, http::is_space_or_control))
      return Fault::malformed;
    head.target = value;
  } else if (name == ":authority" || name == "host") {
    // RFC 9113 section 8.3.1.
    if (const auto earlier = head.fields.first("Host"))
      return http::iequals(*earlier, value) ? Fault::none : Fault::bad_host;
    head.fields.add("Host", value);
  } else if (name == "cookie") {
    append(cookies_, cookies_.empty() || value.empty() ? "" : "; ", value);
  } else if (name != ":scheme") {
    if (!http::is_token(name)) return Fault::malformed;
    if (head.fields.size() >= limits_.max_fields) return Fault::too_many_fields;
    head.fields.add(name, value);
  }
  return Fault::none;
}

void RequestBuilder::finish(std::optional<size_t> body_size) {
  using Kind = http::Framing::Kind;
  if (!cookies_.empty()) request_.head.fields.add("Cookie", cookies_);
  if (request_.fault == Fault::none) request_.fault = admit_request(request_, limits_);
  if (request_.fault != Fault::none || request_.framing.length) return;
  // Many apps cannot read a chunked request, and some refuse a POST without a length.
  if (!body_size) {
    request_.framing = {Kind::chunked, {}};
  } else if (*body_size > 0 || request_.head.method == "POST" || request_.head.method == "PUT") {
    request_.framing = {Kind::length, *body_size};
  }
}

}  // namespace herdless::net
