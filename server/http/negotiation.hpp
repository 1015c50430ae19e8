#pragma once

#include <optional>
#include <string>

#include "http/fields.hpp"

namespace herdless::http {

// The fields named by Vary: in lower case, sorted, joined by commas. Nothing if no request can match.
// An encoded body varies on Accept-Encoding whether or not the origin says so.
std::optional<std::string> vary_names(const Fields& response);

// Appends a request field in a form that is equal for equivalent values (RFC 9111 section 4.1).
void append_normalised(std::string& out, const Fields& request, std::string_view name);

bool is_encoded(const Fields& response);
bool accepts_encoding(const Fields& request, std::string_view coding);

}  // namespace herdless::http
