#pragma once

#include "http/caching/date.hpp"
#include "http/message/head.hpp"

namespace herdless::http {

// Whether the client's If-None-Match or If-Modified-Since allows a 304 in place of this response.
bool is_not_modified(const Fields& request, const ResponseHead& response, Date today);

// Whether the client's If-Range, if it sent one, names this response.
bool if_range_holds(const Fields& request, const ResponseHead& response, Date today);

// Turns a head into the corresponding 304 (RFC 9110 section 15.4.5).
void make_not_modified(ResponseHead& head);

bool has_validator(const Fields& response);
void add_validators(const Fields& stored, Fields& request);

// Whether a 304 refers to the stored response (RFC 9111 section 4.3.4).
bool confirms(const Fields& update, const Fields& stored);

// Updates a stored head as RFC 9111 section 3.2 says. Fields that are tied to the stored body do not change.
void update_from_304(Fields& stored, const Fields& update);

}  // namespace herdless::http
