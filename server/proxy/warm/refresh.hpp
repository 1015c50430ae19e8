#pragma once

#include <optional>

#include "http/url/url.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

struct Refreshed {
  bool has_failed() const { return cause && (status == 0 || policy::is_failure(status)); }

  size_t fetched = 0;   // variants
  int status = 0;       // of the variant that fared worst
  policy::Cause cause;  // set if one was not stored
};

// When a stored copy is next to be fetched.
using Schedule = std::function<Time(const policy::Freshness&)>;

enum class Purpose {
  warming,  // a copy that only its own visitor can ask for is left alone
  change,   // the page has changed, so such a copy is removed
};

// Fetches every stored variant of a page that is due, or the page itself if none is stored, through the
// same flights and queue as visitors. With no schedule, all are due.
Task<Refreshed> refresh(Worker& worker, http::Url url, Schedule schedule = nullptr,
                        Purpose purpose = Purpose::change);

// Brings into memory the variants that only the disk has.
Task<> load_from_tiers(Worker& worker, http::Url url);

// Returns when the first of the page's variants is due, or nothing if none is stored.
std::optional<Time> next_due(Worker& worker, const http::Url& url, const Schedule& schedule,
                             Purpose purpose = Purpose::change);

}  // namespace herdless::proxy
