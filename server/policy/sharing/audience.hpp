#pragma once

#include "policy/request/request.hpp"

// An app that has not thought about caches does not say what its pages depend on. So herdless adds names of
// its own to such an answer's Vary, and each of them stands for something that the app may have looked at. A
// copy then goes only to requests that agree on those, in every tier, as with any other Vary. These names
// start with a colon, which no header's name does, and they are never sent to a client.
namespace herdless::policy::audience {

constexpr std::string_view headers = ":headers";    // the request headers that are not known to be harmless
constexpr std::string_view secrets = ":secrets";    // those of them whose names are like a secret's
constexpr std::string_view network = ":network";    // loopback, one private range, or the internet
constexpr std::string_view type = ":type=";         // with the answer's type: whether Accept prefers another
constexpr std::string_view password = ":password";  // Authorization, where it has a web server's password
constexpr std::string_view address = ":address";    // the client's own, for a page that shows it

// How much an answer says about who may have it.
enum class Declared {
  nothing,    // only the route's `ttl` makes it cacheable
  validator,  // it has no lifetime, but RFC 9111 lets any cache revalidate it or guess one
  lifetime,
  everyone,  // a lifetime, and `public` or `s-maxage`
};

// Adds to `vary` the names that this answer needs. `sent` is the request as the origin saw it.
void add_names(std::string& vary, const Request& sent, const http::Fields& answer, Declared declared);

constexpr bool is_name(std::string_view name) {
  return name.starts_with(':');
}
// The part of a variant's Vary that came from the origin or the route, and the part that herdless added.
std::string_view header_names_in(std::string_view vary);
std::string_view added_names_in(std::string_view vary);
// Gives `vary` as it would be for an answer that is tied to neither a password nor an address.
std::string_view without_personal_names(std::string_view vary);

// Appends the request's value for each of `names`, which is the added part of `vary`. Headers, passwords and
// addresses are given as digests.
void append_values(std::string& values, const Request& request, std::string_view vary,
                   std::string_view names);
// Gives a variant's value for one added name, or an empty text if it has none.
std::string_view value_in(std::string_view vary, std::string_view values, std::string_view name);

// A variant's value for `headers` or `secrets`.
std::string_view headers_in(std::string_view vary, std::string_view values);
// The lines of the request that this value is made from.
std::string header_lines(const Request& request, std::string_view vary);

// The digests of the unknown headers, the password and the address that a copy is for.
std::string personal_values_in(std::string_view vary, std::string_view values);
// Gives the part of `vary` before `type`, which is the same for a page's HTML and its JSON.
std::string_view without_type(std::string_view vary);
// Whether `type` names HTML.
bool is_html(std::string_view vary);

// False for a copy that is tied to unknown headers, a password or one address. Clients can cause any number
// of those, so they must not crowd out the others.
bool is_plain(std::string_view vary, std::string_view values);

// If only unknown headers keep a request from a copy, this gives the name of one that the request has.
std::string header_that_differs(std::string_view vary, std::string_view values, const Request& request);

}  // namespace herdless::policy::audience
