#pragma once

#include "http/caching/date.hpp"
#include "policy/request/request.hpp"

namespace herdless::policy {

bool has_strong_tag(const http::Fields& fields);

// Whether the rest of a shareable answer could be asked for in ranges, with no doubt about its version.
// `room` is the largest file that could be kept whole.
bool may_be_sliced(const Request& sent, const http::ResponseHead& answer, uint64_t length, uint64_t room,
                   http::Date today);

// Whether `other` is about the same bytes as `stored`, which has a strong validator.
bool is_same_version(const http::Fields& stored, const http::Fields& other);

}  // namespace herdless::policy
