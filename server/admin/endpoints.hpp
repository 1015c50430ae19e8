#pragma once

#include <span>

#include "admin/api.hpp"
#include "admin/json.hpp"

namespace herdless::admin {

struct Response {
  int status = 200;
  std::string body;
  std::string_view type = "application/json";
  std::shared_ptr<net::BodySource> stream = nullptr;  // in place of the body, and without end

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

std::span<const Endpoint> endpoints();

}  // namespace herdless::admin
