#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http/name_filter.hpp"
#include "policy/patterns.hpp"
#include "policy/time.hpp"

namespace herdless::policy {

enum class TtlMode { override, fallback, force };
enum class OnBusy { wait, reject, fetch };
enum class OnWrite { purge, soft, ignore };  // the mildest last

Names default_ignored_parameters();
Names default_credential_headers();
Names default_ignored_cookies();

// The settings of one route. docs/configuration.md describes each.
struct Route {
  std::string name = "default";  // in logs and metrics
  size_t index = 0;              // its place in Routes
  std::string path = "*";
  std::string host = "*";

  bool cache = true;
  std::optional<Duration> ttl;
  TtlMode ttl_mode = TtlMode::override;
  Duration not_found_ttl = 10s;
  bool heuristic = false;
  double beta = 1.0;
  double early_window = 0.5;
  double jitter = 0.1;
  // Empty unless written in the configuration: only a written value outranks the origin's.
  std::optional<Duration> stale_while_revalidate;
  std::optional<Duration> stale_if_error;
  OnBusy on_busy = OnBusy::wait;
  Duration wait_timeout = 60s;
  size_t max_concurrency = 0;  // 0 for no limit of its own
  bool long_poll = false;
  OnWrite on_write = OnWrite::purge;
  bool revalidate = true;
  bool compress = true;

  Names ignored_parameters = default_ignored_parameters();
  Names bypass_parameters;
  http::NameList<Names> credential_headers = default_credential_headers();
  std::optional<Names> forwarded_headers;
  Patterns ignored_cookies = default_ignored_cookies();
  std::optional<Names> session_cookies;
  Names key_cookies;

  uint64_t rules = 0;  // digest_of_rules(), which Routes fills in
};

constexpr Duration default_stale_if_error = 5min;

// Of the settings that decide what a key stands for and who may have its pages. A stored page is valid
// only under the rules that it was stored with. The digest is stored, so it must not change its method.
uint64_t digest_of_rules(const Route& route);

// Compares field names as CGI-style servers do, to which `X_User` is `X-User`.
constexpr bool same_header(std::string_view a, std::string_view b) {
  const auto fold = [](char c) { return c == '_' ? '-' : static_cast<char>(c | 0x20); };
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (fold(a[i]) != fold(b[i])) return false;
  }
  return true;
}

// A name in the list may end in `*`.
template <typename List>
bool lists_header(const List& names, std::string_view name) {
  for (const std::string_view listed : names) {
    const size_t stem = listed.size() - 1;
    if (listed.ends_with('*') ? same_header(listed.substr(0, stem), name.substr(0, stem))
                              : same_header(listed, name)) {
      return true;
    }
  }
  return false;
}

template <typename List>
bool lists_header(const http::NameList<List>& list, std::string_view name) {
  return list.filter.may_have(name) && lists_header(list.names, name);
}

}  // namespace herdless::policy
