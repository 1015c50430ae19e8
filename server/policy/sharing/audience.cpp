#include "policy/sharing/audience.hpp"

// The newer interface allocates for each digest, and a hit must not.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <boost/algorithm/hex.hpp>
#include <cstring>

#include "http/caching/negotiation.hpp"
#include "policy/sharing/header_names.hpp"
#include "policy/sharing/shared_fetch.hpp"

namespace herdless::policy::audience {
namespace {

// These bound the size of a variant. Further headers share one digest, under the name `*`.
constexpr size_t most_named_headers = 12;
constexpr size_t longest_spelling = 64;

std::string_view site_of(const Request& request) {
  return std::string_view(request.key).substr(0, request.key.size() - request.clean_target().size());
}

// A digest is 128 bits of SHA-256. Every node of a fleet and every later start must get the same digest, so
// its key is the site's name and not a random one.
class Digest {
 public:
  explicit Digest(const Request& request) {
    SHA256_Init(&state_);
    add(site_of(request));
  }

  void add(std::string_view text) {
    SHA256_Update(&state_, text.data(), text.size());
    SHA256_Update(&state_, "\n", 1);
  }

  void append_to(std::string& out) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes;
    SHA256_Final(bytes.data(), &state_);
    boost::algorithm::hex_lower(bytes.begin(), bytes.begin() + 16, std::back_inserter(out));
  }

 private:
  SHA256_CTX state_;
};

bool is_ignored(std::string_view name, const Route& route) {
  return lists_header(route.ignored_headers, name) || lists_header(route.ignored_vary, name);
}

// The result is sorted by name, and keeps the order of headers with the same name. It is valid until this
// thread calls again.
const std::vector<http::Field>& unknown_headers(const Request& request, std::string_view vary,
                                                bool only_secrets) {
  thread_local std::vector<http::Field> unknown;
  unknown.clear();
  add_other_headers(request.head->fields, unknown);
  if (unknown.empty()) return unknown;
  const Route& route = *request.route;
  std::erase_if(unknown, [&](http::Field field) {
    const bool is_accounted_for = lists_header(route.credential_headers, field.name) ||
                                  vary_lists(header_names_in(vary), field.name) ||
                                  is_withheld(field.name, route, vary);
    return is_accounted_for || is_ignored(field.name, route) || (only_secrets && !is_like_secret(field.name));
  });
  if (unknown.size() < 2) return unknown;
  std::ranges::sort(unknown, [](http::Field a, http::Field b) {
    if (http::iequals(a.name, b.name)) return a.name.data() < b.name.data();
    return std::ranges::lexicographical_compare(a.name, b.name, {}, http::to_lower, http::to_lower);
  });
  return unknown;
}

// Appends `name=digest` and a space for each header, so that a miss can be blamed on one header.
void append_headers(std::string& values, const Request& request, const std::vector<http::Field>& unknown) {
  thread_local std::string lower;
  for (size_t i = 0; i < unknown.size();) {
    const bool is_rest = i == most_named_headers;
    http::append_lowercase(values, is_rest ? "*" : unknown[i].name.substr(0, longest_spelling));
    Digest digest(request);
    do {
      lower.clear();
      http::append_lowercase(lower, unknown[i].name);
      digest.add(lower);
      digest.add(unknown[i].value);
    } while (++i < unknown.size() && is_rest);
    values.push_back('=');
    digest.append_to(values);
    values.push_back(' ');
  }
}

// A CDN's secret is the same on every hit, so the last digests are kept. The result is valid until
// this thread calls again.
std::string_view digests_of(const Request& request, const std::vector<http::Field>& unknown) {
  thread_local std::string text;
  thread_local std::string last_text;
  thread_local std::string digests;
  text = site_of(request);
  for (const http::Field field : unknown) append(text, '\n', field.name, ':', field.value);
  if (text == last_text) return digests;
  digests.clear();
  append_headers(digests, request, unknown);
  last_text = text;
  return digests;
}

// If the list starts with this name, takes it off and begins its value.
[[gnu::always_inline]] inline bool take_name(std::string_view& names, std::string_view name,
                                             std::string& values) {
  if (names.size() < name.size() || std::memcmp(names.data(), name.data(), name.size()) != 0) return false;
  names.remove_prefix(name.size());
  if (names.starts_with(',')) names.remove_prefix(1);
  values.push_back('\r');
  return true;
}

bool has_password(const Request& request) {
  bool found = false;
  for (const http::Field field : request.head->fields) {
    found |= same_header(field.name, "Authorization") &&
             http::is_one_of(http::before(http::before(field.value, ' '), '\t'),
                             std::to_array<std::string_view>({"Basic", "Digest", "Negotiate", "NTLM"}));
  }
  return found && request.is_personal();
}

// The result becomes part of a list, so it has only the characters of a token.
std::string type_of(const http::Fields& answer) {
  const std::string whole = http::lowercase(http::media_type(answer).substr(0, 2 * longest_spelling));
  std::string_view subtype = whole;
  return http::is_token(http::take_until(subtype, '/')) && http::is_token(subtype) ? whole : "";
}

}  // namespace

void add_names(std::string& vary, const Request& sent, const http::Fields& answer, Declared declared) {
  const auto add = [&](const auto&... parts) { append(vary, vary.empty() ? "" : ",", parts...); };
  if (declared <= Declared::validator) {
    const std::string own_type = type_of(answer);
    const bool goes_by_accept = !own_type.empty() && !vary_lists(vary, "Accept") &&
                                !is_ignored("Accept", *sent.route) &&
                                !is_withheld("Accept", *sent.route, vary);
    // The app repeats Origin for CORS, and has left it out of Vary.
    const auto origin = sent.head->fields.first("Origin");
    if (origin && origin == answer.first("Access-Control-Allow-Origin") && !vary_lists(vary, "Origin") &&
        !is_ignored("Origin", *sent.route))
      add("origin");
    add(declared == Declared::nothing ? headers : secrets);
    if (!sent.is_own() || sent.addresses().client != placeholder_for_anyone) add(network);
    if (goes_by_accept) add(type, own_type);
  } else if (declared == Declared::lifetime) {
    add(secrets);
  }
  // The app that wrote `public` does not know of the web server's password.
  if (has_password(sent)) add(password);
}

std::string_view header_names_in(std::string_view vary) {
  return vary.substr(0, is_name(vary) ? 0 : vary.find(",:"));
}

std::string_view added_names_in(std::string_view vary) {
  return vary.substr(std::min(vary.find(':'), vary.size()));
}

std::string_view without_personal_names(std::string_view vary) {
  const size_t start = std::min(vary.find(password), vary.find(address));
  return start == std::string_view::npos ? vary : vary.substr(0, std::max<size_t>(start, 1) - 1);
}

// add_names() writes them in this order, so a hit need not search for commas.
void append_values(std::string& values, const Request& request, std::string_view vary,
                   std::string_view names) {
  if (const bool only_secrets = take_name(names, secrets, values);
      only_secrets || take_name(names, headers, values)) {
    const std::vector<http::Field>& unknown = unknown_headers(request, vary, only_secrets);
    if (!unknown.empty()) values.append(digests_of(request, unknown));
  }
  if (take_name(names, network, values)) append_network(values, request.addresses());
  if (take_name(names, type, values)) {
    const std::string_view preferred =
        http::type_ranked_above(http::take_until(names, ','), request.head->fields);
    http::append_lowercase(values, preferred.substr(0, 2 * longest_spelling));
  }
  if (names.empty()) return;
  if (take_name(names, password, values) && has_password(request)) {
    Digest digest(request);
    digest.add(request.head->fields.whole("Authorization"));
    digest.append_to(values);
  }
  if (take_name(names, address, values)) {
    Digest digest(request);
    const ClientAddresses addresses = request.addresses();
    for (const std::string_view each : addresses.unverified) digest.add(each);
    digest.add(addresses.client);
    digest.append_to(values);
  }
}

std::string_view value_in(std::string_view vary, std::string_view values, std::string_view name) {
  http::take_until(values, '\r');  // the partition
  while (!vary.empty()) {
    const std::string_view value = http::take_until(values, '\r');
    if (http::take_until(vary, ',') == name) return value;
  }
  return {};
}

std::string_view headers_in(std::string_view vary, std::string_view values) {
  return value_in(vary, values, vary_lists(vary, headers) ? headers : secrets);
}

std::string header_lines(const Request& request, std::string_view vary) {
  std::string lines;
  for (const http::Field field : unknown_headers(request, vary, !vary_lists(vary, headers)))
    append(lines, field.name, ": ", field.value, "\r\n");
  return lines;
}

bool is_html(std::string_view vary) {
  return vary_lists(vary, ":type=text/html");
}

std::string personal_values_in(std::string_view vary, std::string_view values) {
  return concat(headers_in(vary, values), value_in(vary, values, password), value_in(vary, values, address));
}

std::string_view without_type(std::string_view vary) {
  return vary.substr(0, vary.find(type));
}

bool is_plain(std::string_view vary, std::string_view values) {
  return without_personal_names(vary) == vary && headers_in(vary, values).empty();
}

std::string header_that_differs(std::string_view vary, std::string_view values, const Request& request) {
  const std::string own_values = variant_values(request, vary);
  std::string_view own = headers_in(vary, own_values);
  const std::string_view of_the_copy = headers_in(vary, values);
  if (own.empty()) return "";
  const std::string_view ahead(own_values.data(), own.data());
  const std::string_view behind = std::string_view(own_values).substr(ahead.size() + own.size());
  if (values != concat(ahead, of_the_copy, behind)) return "";
  while (!own.empty()) {
    const std::string_view item = http::take_until(own, ' ');
    if (of_the_copy.find(item) == std::string_view::npos) return std::string(http::before(item, '='));
  }
  return "";
}

}  // namespace herdless::policy::audience
