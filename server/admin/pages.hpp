#pragma once

#include "admin/api.hpp"
#include "admin/json.hpp"
#include "proxy/warm/refresh.hpp"

// Looking up and refreshing one page, on this node and on the others of its fleet.
namespace herdless::admin {

// The result has a `warning` if a node did not answer.
Task<Json> describe_page(Backend& backend, http::Url url);

struct RefreshedEverywhere {
  proxy::Refreshed result;
  bool is_whole = true;  // every other node has taken the new page, or had no copy
};
Task<RefreshedEverywhere> refresh_page(Backend& backend, http::Url url);

// Answers the questions that those two functions ask on another node.
Task<> answer_other_node(Backend& backend, std::string question, fleet::Members::Respond respond);

}  // namespace herdless::admin
