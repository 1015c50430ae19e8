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
  bool targeted = false;  // read from a field for shared caches alone, which also sets Expires aside
  std::string_view source = "Cache-Control";
};

// The first that speaks of the lifetime counts: X-Accel-Expires, Surrogate-Control, CDN-Cache-Control (RFC
// 9213) and Cache-Control. The first two change nothing about who may see a page.
CacheControl parse_cache_control(const Fields& response);

// Whether Surrogate-Control asks for ESI.
bool asks_for_esi(const Fields& response);

// Zero where the field is absent or invalid (RFC 9111 section 5.1).
std::chrono::seconds parse_age(const Fields& response);

}  // namespace herdless::http
