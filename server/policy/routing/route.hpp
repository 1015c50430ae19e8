#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "http/message/name_filter.hpp"
#include "policy/lifetime/time.hpp"
#include "policy/routing/match.hpp"
#include "policy/sharing/cookie_names.hpp"

namespace herdless::policy {

enum class TtlMode { override, fallback, force };
enum class OnBusy { wait, reject, fetch };
enum class OnWrite { purge, soft, ignore };  // the mildest last
enum class Esi { off, where_asked, always };

// What a route does to the fields of a request or a response.
struct HeaderRules {
  bool empty() const { return dropped.names.empty(); }

  // Each field's name and value, by the name in lower case.
  std::map<std::string, std::pair<std::string, std::string>> set;
  Names remove;
  http::NameList<Names> dropped;  // the names in `set` and `remove`
};

// Matches the request headers of that name whose value, in lower case, matches.
struct HeaderPattern {
  bool operator==(const HeaderPattern&) const = default;

  std::string name;  // it may end in `*`
  std::string value = "*";
};

// A part that is empty stays as it is in the request.
struct Redirect {
  std::string scheme;
  std::string authority;
  std::string path;
};

struct ErrorPage {
  std::string file;
  std::string_view type;
  std::string body;
};

// The settings of one route. The table in config/settings/ has the meaning and the default of each.
struct Route {
  static constexpr double auto_beta = -1;

  std::string name = "default";  // in logs and metrics
  size_t index = 0;              // its position in Routes
  uint64_t serial = 0;           // from Routes::add(), which never gives the same number twice
  std::optional<size_t> item;    // its position in the file's `routes`
  bool is_observed = false;      // by `mode: observe`
  Match match;

  bool cache{};
  std::optional<Duration> ttl;
  TtlMode ttl_mode{};
  Duration not_found_ttl{};
  bool heuristic{};
  double beta{};
  double early_window{};
  double jitter{};
  // Empty unless written in the configuration: only a written value outranks the origin's.
  std::optional<Duration> stale_while_revalidate;
  std::optional<Duration> stale_if_error;
  OnBusy on_busy{};
  Duration wait_timeout{};
  size_t max_concurrency{};  // 0 for no limit of its own
  bool long_poll{};
  OnWrite on_write{};
  bool revalidate{};
  bool compress{};
  std::optional<Duration> max_ttl;
  std::optional<Duration> browser_ttl;
  std::optional<Redirect> redirect;
  std::shared_ptr<const ErrorPage> error_page;
  bool split_mobile{};
  Esi esi{};

  Names ignored_parameters;
  Names bypass_parameters;
  std::optional<Names> kept_parameters;
  bool sorts_parameters{};
  http::NameList<Names> credential_headers;  // the built-in ones, and all that any level of the file adds
  Names written_credential_headers;          // only the innermost list, which the digest uses
  std::vector<HeaderPattern> bypass_headers;
  http::NameFilter bypass_header_filter;  // of their names
  bool bypasses_credentials{};            // the list has the word `credentials`
  Names ignored_headers;
  std::optional<Names> forwarded_headers;
  Names key_headers;
  Names ignored_vary;
  HeaderRules request_rules;
  HeaderRules response_rules;
  CookiePatterns ignored_cookies;
  std::optional<Names> session_cookies;
  Names key_cookies;
  Names bypass_cookies;
  Names cookies_set_on_public;

  // The digest of the settings that a stored page must have been stored under; see
  // config/describe/digest.hpp.
  uint64_t rules = 0;
};

constexpr Duration default_stale_if_error = 5min;

// Compares field names as CGI-style servers do, to which `X_User` is `X-User`.
constexpr bool same_header(std::string_view a, std::string_view b) {
  const auto fold = [](char c) { return c == '_' ? '-' : static_cast<char>(c | 0x20); };
  return a.size() == b.size() && std::ranges::equal(a, b, {}, fold, fold);
}

// The listed name may end in `*`.
[[gnu::always_inline]] constexpr bool names_header(std::string_view listed, std::string_view name) {
  const size_t stem = listed.size() - 1;
  return listed.ends_with('*') ? same_header(listed.substr(0, stem), name.substr(0, stem))
                               : same_header(listed, name);
}

template <typename List>
bool lists_header(const List& names, std::string_view name) {
  return std::ranges::any_of(names, [&](std::string_view listed) { return names_header(listed, name); });
}

template <typename List>
bool lists_header(const http::NameList<List>& list, std::string_view name) {
  return list.filter.may_have(name) && lists_header(list.names, name);
}

}  // namespace herdless::policy
