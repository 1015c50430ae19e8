#include "policy/body/slicing.hpp"

#include "http/caching/negotiation.hpp"
#include "policy/body/fragments.hpp"

namespace herdless::policy {
namespace {

bool has_strong_validator(const http::ResponseHead& answer, http::Date today) {
  // Two runs of a compressor need not give the same bytes.
  if (answer.status != 200 || http::is_encoded(answer.fields)) return false;
  // RFC 9110 section 8.8.2.2. Apps also put such a date on pages that differ at each render, but a file that
  // is sliced has a known length.
  const auto modified = http::parse_date(answer.fields.value("Last-Modified"), today);
  return has_strong_tag(answer.fields) ||
         (modified && modified < http::parse_date(answer.fields.value("Date"), today));
}

}  // namespace

bool has_strong_tag(const http::Fields& fields) {
  return fields.has("ETag") && !fields.value("ETag").starts_with("W/");
}

bool may_be_sliced(const Request& sent, const http::ResponseHead& answer, uint64_t length, uint64_t room,
                   http::Date today) {
  // A slice that is not kept must be fetched again, and without ranges that means from the first byte.
  if (room == 0 || (length > room && !answer.fields.has_token("Accept-Ranges", "bytes"))) return false;
  // Later ranges are asked for without credentials.
  return !sent.credentials && has_strong_validator(answer, today) && !reads_esi(*sent.route, answer);
}

bool is_same_version(const http::Fields& stored, const http::Fields& other) {
  return stored.value("ETag") == other.value("ETag") && !http::is_encoded(other) &&
         (has_strong_tag(stored) || stored.value("Last-Modified") == other.value("Last-Modified"));
}

}  // namespace herdless::policy
