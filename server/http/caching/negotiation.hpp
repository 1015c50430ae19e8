#pragma once

#include <optional>
#include <string>

#include "http/message/fields.hpp"

namespace herdless::http {

// The fields named by Vary: in lower case, sorted, joined by commas. Nothing if no request can match.
// An encoded body varies on Accept-Encoding whether or not the origin says so.
// With `one_encoding`, every fetch asks for the same encoding, so that field is left out.
std::optional<std::string> vary_names(const Fields& response, bool one_encoding = false);

void add_to_vary(Fields& response, std::string_view name);

// Appends a request field in a form that is equal for equivalent values (RFC 9111 section 4.1).
void append_normalised(std::string& out, const Fields& request, std::string_view name);

// What a request's Accept asks for most, such as `text/html`. It is empty if that is this type, which is in
// lower case, or any type at all. For a type that is neither a document nor data, it is enough that the
// request accepts it.
std::string_view type_ranked_above(std::string_view type, const Fields& request);

bool is_encoded(const Fields& response);

// In thousandths, as Accept-Encoding gives them (RFC 9110 section 12.5.3). 0 where it says nothing.
struct EncodingWeights {
  int br;
  int gzip;
  int identity;
};
EncodingWeights encoding_weights(const Fields& request);

}  // namespace herdless::http
