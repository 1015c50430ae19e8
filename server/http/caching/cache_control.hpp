#pragma once

#include <chrono>
#include <optional>

#include "http/message/fields.hpp"

namespace herdless::http {

// RFC 9111 section 1.2.2: any larger number of seconds means this one.
constexpr std::chrono::seconds longest_delta{2147483648};

// The response directives that bind a shared cache.
struct CacheControl {
  std::optional<std::chrono::seconds> max_age;
  std::optional<std::chrono::seconds> s_maxage;
  std::optional<std::chrono::seconds> stale_while_revalidate;
  std::optional<std::chrono::seconds> stale_if_error;
  bool is_public = false;
  bool is_private = false;  // with or without a list of fields
  bool no_store = false;
  bool no_cache = false;         // with or without a list of fields
  bool must_revalidate = false;  // or proxy-revalidate
  bool must_understand = false;
  bool is_immutable = false;
  bool targeted = false;  // it came from a field for shared caches only, so Expires is ignored
  std::string_view source = "Cache-Control";
};

// Uses the first of these fields that gives a lifetime: X-Accel-Expires, Surrogate-Control, CDN-Cache-Control
// (RFC 9213) and Cache-Control. The first two never change who may see a page.
CacheControl parse_cache_control(const Fields& response);

// Whether Surrogate-Control asks for ESI.
bool asks_for_esi(const Fields& response);

// Returns zero where the field is absent or invalid (RFC 9111 section 5.1).
std::chrono::seconds parse_age(const Fields& response);

}  // namespace herdless::http
