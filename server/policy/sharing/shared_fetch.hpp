#pragma once

#include "policy/request/request.hpp"

namespace herdless::policy {

// Describes the requests that one answer serves.
struct Variant {
  std::string vary;    // field names, as vary_under() gives them, and then those of audience.hpp
  std::string values;  // the request's partition, then its cleaned value of each of those fields

  bool operator==(const Variant&) const = default;
};

bool vary_lists(std::string_view vary, std::string_view name);
// Whether `headers.forward` keeps this header out of a shared fetch.
bool is_withheld(std::string_view name, const Route& route, std::string_view vary);

// Returns the fields that select a copy, in lower case, sorted and joined by commas, or nothing if no request
// can match. They are those of Vary, with what the route adds and ignores. An encoded body varies on
// Accept-Encoding whether or not the origin says so. With `one_encoding`, every fetch asks for the same
// encoding, so that field is left out.
std::optional<std::string> vary_under(const Route& route, const http::Fields& answer, bool one_encoding);

// Matches on the request as a shared fetch would send it, so that what is dropped makes no variant.
std::string variant_values(const Request& request, std::string_view vary);

// Says which variants are a request's. Those of a page nearly always share one Vary, so it works the
// request's values out once.
class VariantMatcher {
 public:
  explicit VariantMatcher(const Request& request) : request_(request) {}

  bool operator()(std::string_view vary, std::string_view values);
  bool operator()(const Variant& variant) { return (*this)(variant.vary, variant.values); }

 private:
  const Request& request_;
  bool has_values_ = false;
};

// Gives a request the fields that make it one for this variant, except those that the variant has only as a
// digest.
void replay_variant(const Variant& variant, http::Fields& request);

// Returns the clean, full GET that is sent for everyone who asks for this variant. `vary` has the names that
// are known so far.
http::RequestHead shared_request(const Request& request, std::string_view vary, bool keep_credentials);

// On a route with `ttl_mode: force`, even a request that fetches alone is sent without credentials.
void drop_credentials(Request& request, http::RequestHead& head);

// Whether the answer to a request that was passed on untouched is the one a shared fetch would have got.
bool stands_for_shared_fetch(const Request& request, const http::ResponseHead& answer, std::string_view vary);

}  // namespace herdless::policy
