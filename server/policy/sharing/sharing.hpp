#pragma once

#include "policy/lifetime/lifetime.hpp"
#include "policy/request/request.hpp"

namespace herdless::policy {

struct Verdict {
  Cause refusal;  // set if the answer is for the request that caused it and nobody else
  Lifetime lifetime;
  std::string vary;        // as in Variant: which requests may have it
  bool is_public = false;  // requests with credentials may have it too
  bool is_compressible = false;
  // It tells of an outage and is nobody's own, so it may go to those who have no copy, whatever `refusal`
  // says.
  bool is_notice = false;
};

// The one decision on whether an answer may be stored and given to others.
// `sent` is the request as the origin saw it. What is shared is the answer less every Set-Cookie.
Verdict judge(const Request& sent, const http::ResponseHead& answer, http::Date today);

// Whether the body is to be searched for the address of the client who asked. If it has it, the copy is for
// that address alone.
bool may_show_address(std::string_view vary, const http::Fields& answer);

// For a head that was stored as public, perhaps by release 0.1.0, which overlooked forbids_reuse().
bool is_still_public(const http::Fields& stored);

// Such an answer is not shared, whatever its verdict, until it has proved to be the same for everyone.
constexpr bool may_depend_on_asker(int status) {
  return status >= 400 && status < 500 && status != 404 && status != 410;
}

// A status that says the origin is in trouble, and nothing about the page.
constexpr bool is_failure(int status) {
  return status >= 500 || status == 408 || status == 429;
}

}  // namespace herdless::policy
