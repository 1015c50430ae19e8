#include "http/caching/conditional.hpp"

#include "http/caching/coding.hpp"

namespace herdless::http {
namespace {

std::string_view opaque_tag(std::string_view etag) {
  return etag.starts_with("W/") ? etag.substr(2) : etag;
}

// Unlike other quoted text, an entity tag has no backslash escapes.
bool list_has_tag(std::string_view list, std::string_view etag) {
  while (!list.empty()) {
    list = opaque_tag(trim(list));
    const size_t closing = list.starts_with('"') ? list.find('"', 1) : 0;
    const size_t end = closing == std::string_view::npos ? closing : list.find(',', closing);
    const std::string_view candidate = trim(list.substr(0, end));
    if (candidate == "*" || (!candidate.empty() && candidate == opaque_tag(etag))) return true;
    list.remove_prefix(end == std::string_view::npos ? list.size() : end + 1);
  }
  return false;
}

// A nonce or a hash belongs to one render, and does not match the scripts of another.
bool names_nonce_or_hash(std::string_view value) {
  return contains_any(lowercase(value), {"'nonce-", "nonce=", "'sha256-", "'sha384-", "'sha512-"});
}

}  // namespace

bool is_not_modified(const Fields& request, const ResponseHead& response, Date today) {
  if (response.status < 200 || response.status > 299) return false;
  if (request.has("If-None-Match"))
    return list_has_tag(request.whole("If-None-Match"), response.fields.value("ETag"));
  const auto since = parse_date(request.whole("If-Modified-Since"), today);
  if (!since) return false;
  const auto modified =
      parse_date(response.fields.first("Last-Modified").value_or(response.fields.value("Date")), today);
  return modified && *modified <= *since;
}

bool if_range_holds(const Fields& request, const ResponseHead& response, Date today) {
  const auto condition = request.first("If-Range");
  if (!condition) return true;
  if (condition->starts_with('"')) return *condition == response.fields.value("ETag");
  // All encodings have the same date, so a date does not say which bytes the client has.
  if (response.fields.has_token("Vary", "Accept-Encoding") && wants_a_coding(request)) return false;
  // A date is a strong validator only once the second that it names is over (RFC 9110 section 8.8.2.2).
  const auto wanted = parse_date(*condition, today);
  const auto sent = parse_date(response.fields.value("Date"), today);
  return wanted && sent && *wanted < *sent &&
         wanted == parse_date(response.fields.value("Last-Modified"), today);
}

void make_not_modified(ResponseHead& head) {
  head.status = 304;
  head.reason = reason_phrase(304);
  head.fields.remove_if([](Field field) {
    return istarts_with(field.name, "Content-") && !iequals(field.name, "Content-Location");
  });
}

bool has_validator(const Fields& response) {
  return response.has("ETag") || response.has("Last-Modified");
}

void add_validators(const Fields& stored, Fields& request) {
  if (const auto etag = stored.first("ETag")) request.set("If-None-Match", *etag);
  if (const auto modified = stored.first("Last-Modified")) request.set("If-Modified-Since", *modified);
}

bool confirms(const Fields& update, const Fields& stored) {
  const auto ours = stored.first("ETag");
  const auto theirs = update.first("ETag");
  return !ours || !theirs || opaque_tag(*ours) == opaque_tag(*theirs);
}

void update_from_304(Fields& stored, const Fields& update) {
  // These describe the stored bytes, which have not changed. Many servers put a default type on a 304.
  std::vector<std::string_view> fixed{"Content-Encoding", "Content-Range",  "Content-Type", "Content-MD5",
                                      "Digest",           "Content-Digest", "Repr-Digest"};
  for (const std::string_view name : {"Content-Security-Policy", "Content-Security-Policy-Report-Only",
                                      "X-Content-Security-Policy", "X-WebKit-CSP", "Link"}) {
    if (names_nonce_or_hash(stored.joined(name)) || names_nonce_or_hash(update.joined(name)))
      fixed.push_back(name);
  }
  stored.remove_if([&](Field field) { return !is_one_of(field.name, fixed) && update.has(field.name); });
  for (const Field field : update) {
    if (!is_one_of(field.name, fixed)) stored.add(field.name, field.value);
  }
}

}  // namespace herdless::http
