#pragma once

#include "policy/lifetime/lifetime.hpp"
#include "policy/request/request.hpp"

namespace herdless::policy {

struct Verdict {
  Cause refusal;  // set if the answer is for the request that caused it and nobody else
  Lifetime lifetime = {};
  std::string vary = {};   // which requests may have the answer, as in Variant
  bool is_public = false;  // requests with credentials may have it too
  bool is_compressible = false;
  // The answer tells of an outage and is not personal, so it may go to clients who have no stale copy,
  // whatever `refusal` says.
  bool is_notice = false;
};

// The one decision on whether an answer may be stored and given to others.
// `sent` is the request as the origin saw it. What is shared is the answer less every Set-Cookie.
Verdict judge(const Request& sent, const http::ResponseHead& answer, http::Date today);

// Whether the body is to be searched for the address of the client who asked. If the address is found,
// the copy is for that address alone.
bool may_show_address(std::string_view vary, const http::Fields& answer);

// Checks a head that was stored as public again, since release 0.1.0 overlooked forbids_reuse().
bool is_still_public(const http::Fields& stored);

// Such an answer is not shared, whatever its verdict, until it has proved to be the same for everyone.
constexpr bool may_depend_on_asker(int status) {
  return status >= 400 && status < 500 && status != 404 && status != 410;
}

// Such a status says that the origin is in trouble, and says nothing about the page.
constexpr bool is_failure(int status) {
  return status >= 500 || status == 408 || status == 429;
}

}  // namespace herdless::policy
