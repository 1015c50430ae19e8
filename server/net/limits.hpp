#pragma once

#include <cstdint>
#include <string_view>

#include "policy/lifetime/time.hpp"

namespace herdless::net {

// The settings of the `limits` section that concern connections. The table of settings has the meaning and
// the default of each.
struct Limits {
  size_t max_target{};
  size_t max_request_head{};
  size_t max_response_head{};
  size_t max_fields{};
  size_t max_chunk_line{};
  size_t max_trailers{};
  size_t max_request_body{};
  size_t max_connections{};
  size_t max_streams{};
  size_t max_esi_depth{};
  size_t max_esi_includes{};
  size_t max_esi_bytes{};
  Duration head_timeout{};
  Duration body_timeout{};
  Duration send_timeout{};
  Duration idle_timeout{};
  Duration stream_timeout{};
  Duration drain_delay{};
  Duration drain_timeout{};
};

// What can go wrong on a connection, to a client or to an origin.
enum class Fault : uint8_t {
  none,
  again,  // nothing is wrong, but the socket is not ready
  closed,
  reset,
  cancelled,
  queue_full,
  queue_timeout,
  origin_down,
  no_socket,
  no_port,
  backlog_full,
  unreachable,
  connect_timeout,
  head_timeout,
  body_timeout,
  stream_timeout,
  send_timeout,
  malformed,
  ambiguous_framing,
  bad_host,
  bad_version,
  bad_expectation,
  unsupported_method,
  loop,
  target_too_long,
  head_too_large,
  too_many_fields,
  chunk_line_too_long,
  trailers_too_long,
  body_too_large,
  too_many_connections,
};

struct Explanation {
  int status;             // for the client
  std::string_view text;  // names the setting, where there is one
};

Explanation explain_client_fault(Fault fault);
Explanation explain_origin_fault(Fault fault);

}  // namespace herdless::net
