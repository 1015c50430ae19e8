#pragma once

#include <string>
#include <string_view>

#include "http/message/fields.hpp"

namespace herdless::http {

struct RequestHead {
  std::string method;
  std::string target;
  int version = 11;  // 10, 11 or 20
  Fields fields;

  std::string_view version_text() const { return version == 20 ? "2.0" : version == 10 ? "1.0" : "1.1"; }
  bool is_get() const { return std::string_view(method) == "GET"; }
  bool is_head() const { return std::string_view(method) == "HEAD"; }
  // The methods that IANA's registry marks as safe. They change nothing at the origin.
  bool is_safe() const {
    return is_get() || is_head() || method == "OPTIONS" || method == "TRACE" || method == "QUERY" ||
           method == "PROPFIND" || method == "REPORT" || method == "SEARCH";
  }
};

struct ResponseHead {
  int status = 200;
  std::string reason;
  int version = 11;
  Fields fields;

  static ResponseHead with_status(int status);

  // The status line and the fields, without the empty line, so that more fields can follow.
  std::string wire() const;
  static ResponseHead from_wire(std::string_view wire);
};

// The standard phrase, or an empty one for a status that we do not know.
std::string_view reason_phrase(int status);

constexpr bool status_has_body(int status) {
  return status >= 200 && status != 204 && status != 304;
}
constexpr bool is_redirect(int status) {
  return (status >= 301 && status <= 303) || status == 307 || status == 308;
}

// The media type without its parameters, as it was spelled.
std::string_view media_type(const Fields& fields);

// Whether the response is meant to continue for as long as the client listens.
bool is_endless_stream(const ResponseHead& head);

}  // namespace herdless::http
