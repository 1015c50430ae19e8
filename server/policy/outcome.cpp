#include "policy/outcome.hpp"

#include "http/text/text.hpp"
#include "policy/sharing/header_names.hpp"

namespace herdless::policy {
namespace {

constexpr auto outcome_names =
    std::to_array<std::string_view>({"hit", "early", "stale", "stale-error", "miss", "collapsed",
                                     "revalidated", "bypass", "rejected", "local"});
constexpr auto outcome_capitals =
    std::to_array<std::string_view>({"HIT", "EARLY", "STALE", "STALE-ERROR", "MISS", "COLLAPSED",
                                     "REVALIDATED", "BYPASS", "REJECTED", "LOCAL"});
static_assert(outcome_names.size() == outcome_count && outcome_capitals.size() == outcome_count);

constexpr auto reason_names = std::to_array<std::string_view>(
    {"",
     // The request
     "route", "method", "request-body", "upgrade", "ambiguous-path", "override-header", "precondition",
     "query", "cookie", "header", "credentials", "range", "untouched", "unknown-header", "redirect", "purge",
     "purge-refused", "acme", "observing",
     // The answer
     "private", "no-store", "no-cache", "set-cookie", "vary", "status", "no-lifetime", "zero-lifetime",
     "stream", "self-redirect", "contains-client-ip", "too-large", "esi",
     // The cache and the origin
     "memory", "variants", "purged", "busy", "waiters", "wait-timeout", "queue-full", "origin-error",
     "origin-down", "backoff", "client-left", "bad-request"});
static_assert(reason_names.size() == reason_count);

std::string_view forward_parameter(const Report& report) {
  if (report.outcome == Outcome::bypass) return report.cause.reason == Reason::method ? "method" : "bypass";
  if (report.held == Held::stale_copy) return "stale";
  if (report.held == Held::other_part) return "partial";
  return report.held == Held::other_variant ? "vary-miss" : "uri-miss";
}

}  // namespace

std::string_view name_of(Outcome outcome) {
  return outcome_names[static_cast<size_t>(outcome)];
}

std::string_view name_of(Reason reason) {
  return reason_names[static_cast<size_t>(reason)];
}

std::string line_to_ignore(std::string_view header) {
  const auto is_plain = [](char c) { return http::is_alpha(c) || http::is_digit(c) || c == '-' || c == '_'; };
  if (header.empty() || !std::ranges::all_of(header, is_plain) || is_like_secret(header)) return "";
  return concat("headers: {ignore: [", header, "]}");
}

void append_status_fields(std::string& out, const Report& report) {
  append(out, "X-Cache: ", outcome_capitals[static_cast<size_t>(report.outcome)],
         "\r\nCache-Status: herdless");
  const bool from_copy = report.outcome <= Outcome::stale_error;
  if (from_copy && report.origin_status == 0) {
    out.append("; hit");
  } else if (report.outcome < Outcome::rejected) {
    append(out, "; fwd=", forward_parameter(report));
    if (report.origin_status != 0) append(out, "; fwd-status=", report.origin_status);
  }
  if (report.ttl) append(out, "; ttl=", std::chrono::floor<std::chrono::seconds>(*report.ttl).count());
  if (report.stored) out.append("; stored");
  if (report.outcome == Outcome::collapsed) out.append("; collapsed");
  if (report.cause) {
    append(out, "; detail=", name_of(report.cause.reason));
    // A header's name is a token, so it needs no escapes here.
    if (report.cause.reason == Reason::unknown_header) {
      append(out, "; header=\"", report.cause.culprit, '"');
      if (const std::string line = line_to_ignore(report.cause.culprit); !line.empty())
        append(out, "; suggested-config=\"", line, '"');
    }
  } else if (from_copy && report.outcome != Outcome::hit) {
    append(out, "; detail=", name_of(report.outcome));
  }
  if (from_copy && report.tier != Tier::memory)
    append(out, "; tier=", report.tier == Tier::disk ? "disk" : "fleet");
  out.append("\r\n");
}

}  // namespace herdless::policy
