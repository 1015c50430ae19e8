#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/lifetime/time.hpp"

namespace herdless::policy {

enum class Outcome : uint8_t {
  hit,
  early,
  stale,
  stale_error,
  miss,
  collapsed,
  revalidated,
  bypass,
  rejected,
  local
};
constexpr size_t outcome_count = static_cast<size_t>(Outcome::local) + 1;

// Why a request was not answered from the cache, or its answer not stored. outcome.cpp has the names, in the
// same order.
enum class Reason : uint8_t {
  none,
  // The request
  route,
  method,
  request_body,
  upgrade,
  ambiguous_path,
  override_header,
  precondition,
  query,
  cookie,
  header,
  credentials,
  range,
  untouched,
  unknown_header,
  redirect,
  purge,
  purge_refused,
  acme,
  observing,
  // The answer
  private_response,
  no_store,
  no_cache,
  set_cookie,
  vary,
  status,
  no_lifetime,
  zero_lifetime,
  stream,
  self_redirect,
  shows_address,
  too_large,
  esi,
  // The cache and the origin
  memory,
  variants,
  purged,
  busy,
  waiters,
  wait_timeout,
  queue_full,
  origin_error,
  origin_down,
  backoff,
  client_left,
  bad_request,
};
constexpr size_t reason_count = static_cast<size_t>(Reason::bad_request) + 1;

std::string_view name_of(Outcome outcome);
std::string_view name_of(Reason reason);

struct Cause {
  Reason reason = Reason::none;
  std::string culprit;  // the name, never the value, of the cookie, header or parameter responsible

  Cause() = default;
  Cause(Reason why, std::string_view name = {}) : reason(why), culprit(name.substr(0, 64)) {}
  explicit operator bool() const { return reason != Reason::none; }
};

// What the cache held when the request came: the `fwd` of RFC 9211.
enum class Held : uint8_t { nothing, other_variant, other_part, stale_copy };

// Where the copy that was served had to be taken from.
enum class Tier : uint8_t { memory, disk, fleet };

// How one request ended. The counters, the log and the response headers all come from this.
struct Report {
  Outcome outcome = Outcome::miss;
  Cause cause;
  Held held = Held::nothing;
  std::optional<Duration> ttl;  // time left on the copy that was served; negative if it was stale
  int origin_status = 0;        // where it differs from the status that was served
  bool stored = false;
  Tier tier = Tier::memory;
  Duration saved{};  // the time of the render that this request was spared
};

// The setting with which an unknown header stops costing hits. It is empty for a name like a secret's, since
// that line would share personal pages, and for a name that YAML would read as something else.
std::string line_to_ignore(std::string_view header);

// Appends the X-Cache and Cache-Status lines.
void append_status_fields(std::string& out, const Report& report);

}  // namespace herdless::policy
