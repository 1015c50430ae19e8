#include "cache/flight/flight.hpp"

namespace herdless::cache {

Flight::Flight(Memory& memory, const policy::Request& cause, std::string_view vary, bool keep_credentials)
    : head(policy::shared_request(cause, vary, keep_credentials)), asker(cause.asker()), charge(memory) {
  request.head = &head;
  request.route = cause.route;
  request.clients = cause.clients;
  request.site = cause.site;
  request.scheme = cause.scheme;
  request.key = cause.key;
  request.partition = cause.partition;
  if (keep_credentials) request.credentials = cause.credentials;
  variant = {std::string(vary), policy::variant_values(request, vary)};
  charge.set(shared_size<Flight> + 2 * (head.fields.wire().size() + request.key.size()));
}

}  // namespace herdless::cache
