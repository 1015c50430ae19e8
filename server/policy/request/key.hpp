#pragma once

#include <optional>
#include <string>

#include "http/message/head.hpp"
#include "http/url/url.hpp"
#include "policy/routing/routes.hpp"

namespace herdless::policy {

// Appends the target without the route's ignored parameters, and sorted if the route says so. Returns whether
// it removed any.
bool append_clean_target(std::string& out, std::string_view target, const Route& route);

// Appends `scheme://host[:port]`, in lower case and without a default port.
void append_site(std::string& out, std::string_view scheme, std::string_view authority);

// The key of a page: its site and its clean target.
std::string key_of(const http::Url& url, const Route& route);
std::string key_of(const http::Url& url, const Routes& routes);

// The key of a fragment, which keeps its whole query.
std::string fragment_key_of(const http::Url& url);
// The keys that a purge of this URL must cover: the page's, and the fragment's if that differs.
std::vector<std::string> keys_of(const http::Url& url, const Routes& routes);

// Separates a file's key from the rest of a slice's key. No URL contains it. Routes and purges see only the
// part before it.
constexpr char slice_mark = '\n';
// The parts of a key.
std::string_view authority_in(std::string_view key);
std::string_view target_in(std::string_view key);

const Route& route_of_key(const Routes& routes, std::string_view key);

// The one spelling of all the keys that RFC 9110 section 4.2.3 calls equivalent. Each spelling is cached
// apart, since an origin may tell them apart, but a purge covers them all.
std::string normal_form(std::string_view key);

// Compares two authorities, ignoring the port and a leading `www.`.
bool is_same_site(std::string_view authority, std::string_view other);

// The name of a parameter that bypasses the cache, if the target has one.
std::optional<std::string> bypass_parameter(std::string_view target, const Route& route);

// Gives a same-site redirect the ignored parameters of the client's own URL.
void restore_ignored_parameters(http::ResponseHead& redirect, const http::Url& requested, const Route& route);

}  // namespace herdless::policy
