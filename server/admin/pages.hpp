#pragma once

#include "admin/api.hpp"
#include "admin/json.hpp"
#include "proxy/warm/refresh.hpp"

// Looking up and refreshing one page, on this node and on the others of its fleet.
namespace herdless::admin {

// With a `warning` if a node did not answer.
Task<Json> describe_page(Backend& backend, http::Url url);

struct RefreshedEverywhere {
  proxy::Refreshed result;
  bool is_whole = true;  // every other node has taken the new page, or had no copy
};
Task<RefreshedEverywhere> refresh_page(Backend& backend, http::Url url);

// The other side of those two.
Task<> answer_other_node(Backend& backend, std::string question, fleet::Members::Respond respond);

}  // namespace herdless::admin
