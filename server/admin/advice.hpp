#pragma once

#include "cache/store/store.hpp"
#include "proxy/site.hpp"

namespace herdless::admin {

// What an operator can do about one reason on one route.
struct Advice {
  std::string text;
  std::string yaml = {};     // empty where no setting helps
  std::string warning = {};  // the dashboard shows it after the word "Unsafe"
};

constexpr std::string_view advice_on_nginx =
    "nginx sent these pages uncompressed, and herdless passed them on as they were. By default nginx turns "
    "gzip off for a request with a Via header, which every proxy adds. Write `gzip on; gzip_proxied any;` in "
    "its configuration.";

Advice advise(const observe::CauseCount& cause, const proxy::Site& site, const policy::Route& route,
              const cache::Settings& cache);

}  // namespace herdless::admin
