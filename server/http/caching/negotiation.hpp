#pragma once

#include <string>

#include "http/message/fields.hpp"

namespace herdless::http {

void add_to_vary(Fields& response, std::string_view name);

// Appends a request field in a form that is equal for equivalent values (RFC 9111 section 4.1).
void append_normalised(std::string& out, const Fields& request, std::string_view name);

// Returns the type that the request's Accept prefers to `type`, such as `text/html`, or an empty string if it
// prefers none. `type` must be in lower case. If it is neither a document nor data, the request only has to
// accept it.
std::string_view type_ranked_above(std::string_view type, const Fields& request);

bool is_encoded(const Fields& response);

// The weights from Accept-Encoding, in thousandths (RFC 9110 section 12.5.3). A coding that it does not cover
// has 0.
struct EncodingWeights {
  int br;
  int gzip;
  int identity;
};
EncodingWeights encoding_weights(const Fields& request);

}  // namespace herdless::http
