#pragma once

#include "observe/sampler.hpp"
#include "observe/tracer.hpp"
#include "origin/pool.hpp"
#include "proxy/site.hpp"
#include "proxy/storage.hpp"

namespace herdless::proxy {

inline http::Date today() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

// What one thread needs to fetch pages and store them.
struct Worker {
  observe::RouteCounters& counters_of(const Site& used, const policy::Route& route) const {
    return (*used.targets[route.index].counters)[index];
  }

  // Returns null unless somebody traces that request.
  std::unique_ptr<observe::Trace> trace(const policy::Request& request, std::string_view title) const {
    return tracer != nullptr && tracer->wants(request)
               ? std::make_unique<observe::Trace>(*tracer, request, title)
               : nullptr;
  }

  size_t index;
  net::Loop& loop;
  Clock now;
  Random random;
  Storage& storage;
  std::shared_ptr<const Site> site;     // for requests that come from now on
  observe::Sampler* sampler = nullptr;  // this and the tracer are null if its requests are not observed
  observe::Tracer* tracer = nullptr;
  origin::Pool pool{loop};
  const cache::Post post = loop.poster();
};

}  // namespace herdless::proxy
