#pragma once

#include <string>
#include <vector>

#include "net/address.hpp"

namespace herdless::app {

// The commands that drive a running herdless. They print their result, and throw on failure.
struct AdminTarget {
  net::Address address;
  std::string token;
};

// `scope` is url, prefix, tag or all.
void purge_command(const AdminTarget& target, const std::string& scope, const std::string& text, bool soft);

struct WarmSources {
  std::vector<std::string> urls;
  std::string sitemap;
  std::string file;  // one URL to a line; `-` is standard input
};
void warm_command(const AdminTarget& target, const WarmSources& sources, size_t at_once);

struct AdviceOptions {
  std::vector<std::string> accepted;
  bool has_no_preset = false;
};
// The configuration goes to standard output, and the findings to standard error.
void advise_command(const AdminTarget& target, const AdviceOptions& options);

// Runs until herdless stops.
void trace_command(const AdminTarget& target, const std::string& pattern);

}  // namespace herdless::app
