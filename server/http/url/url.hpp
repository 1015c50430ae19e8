#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace herdless::http {

// An http or https URL, as a request would carry it. Nothing is decoded.
struct Url {
  std::string scheme;     // in lower case
  std::string authority;  // the Host field
  std::string target;     // path and query; starts with a slash

  std::string text() const { return scheme + "://" + authority + target; }
};

std::optional<Url> parse_url(std::string_view text);

// Resolves a Location or Content-Location.
std::optional<Url> resolve(const Url& base, std::string_view reference);

// The parameters of a target's query, decoded. A plus stays a plus.
std::vector<std::pair<std::string, std::string>> parameters_of(std::string_view target);

// Escapes spaces and bytes outside ASCII, for a URL that a person or a sitemap wrote.
std::string escape_as_a_browser_would(std::string_view text);

bool is_valid_authority(std::string_view authority);
std::string_view host_of(std::string_view authority);  // an IPv6 address keeps its brackets
std::string_view port_of(std::string_view authority);  // empty where there is none

std::string_view path_of(std::string_view target);
std::string_view query_of(std::string_view target);

}  // namespace herdless::http
