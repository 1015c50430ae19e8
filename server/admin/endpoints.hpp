#pragma once

#include "admin/api.hpp"

namespace herdless::admin {

struct Response {
  int status = 200;
  std::string body;
  std::string_view type = "application/json";
  std::shared_ptr<net::BodySource> stream = nullptr;  // an endless body, which replaces `body`

  static Response of(const Json& value, int status = 200) { return {status, dump(value)}; }
  static Response error(int status, std::string_view message) { return of({{"error", message}}, status); }
};

// An endpoint throws this for a 400.
struct BadRequest : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Endpoint {
  std::string_view method;
  std::string_view path;
  // The arguments are a POST's JSON object, or a GET's query parameters.
  Task<Response> (*answer)(Backend& backend, const Json& arguments);
  bool needs_token = true;
};

const Endpoint* find_endpoint(std::string_view path);

// These two throw BadRequest.
void allow_only(const Json& arguments, std::initializer_list<std::string_view> names);
http::Url url_argument(const Json& arguments, const std::string& name = "url");

// Waits until every tier has the purge, and adds the number of entries that it matched to `entries`.
Task<tier::Receipt> purge_everywhere(proxy::Worker& worker, cache::Purge order, size_t& entries);

// These are in stats.cpp and prometheus.cpp.
Task<Response> give_stats(Backend& backend, const Json& arguments);
Task<Response> give_metrics(Backend& backend, const Json& arguments);

// The endpoints for one page, on this node and on the others of its fleet, are in pages.cpp.
Task<Response> describe_page(Backend& backend, const Json& arguments);
Task<Response> refresh_page(Backend& backend, const Json& arguments);

// Whether Redis has a variant of the page. It is false outside a fleet.
Task<bool> is_in_redis(Backend& backend, const http::Url& url);
// Outside a fleet there are no answers, and the result is whole.
Task<fleet::Answers> ask_fleet(Backend& backend, std::string question, Duration timeout);

// The endpoints that say what is happening and what to do about it are in insight.cpp.
Task<Response> give_advice(Backend& backend, const Json& arguments);
Task<Response> give_history(Backend& backend, const Json& arguments);
Task<Response> follow_requests(Backend& backend, const Json& arguments);

}  // namespace herdless::admin
