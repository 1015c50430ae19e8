#include "net/limits.hpp"

namespace herdless::net {

Explanation explain_client_fault(Fault fault) {
  switch (fault) {
    case Fault::closed:
    case Fault::reset:
    case Fault::cancelled: return {400, "the request was cut short"};
    case Fault::head_timeout: return {408, "the head took longer than limits.head_timeout"};
    case Fault::body_timeout: return {408, "the body stalled for longer than limits.body_timeout"};
    case Fault::send_timeout: return {408, "nothing was read for longer than limits.send_timeout"};
    case Fault::ambiguous_framing:
      return {400, "Content-Length and Transfer-Encoding leave its end in doubt"};
    case Fault::bad_host: return {400, "it needs exactly one valid Host"};
    case Fault::bad_version:
      return {505, "only HTTP/1.0 and HTTP/1.1 are spoken so; for HTTP/2 without TLS, see listen[].http2"};
    case Fault::bad_expectation: return {417, "only Expect: 100-continue is understood"};
    case Fault::unsupported_method: return {501, "a reverse proxy does not CONNECT"};
    case Fault::loop:
      return {508, "it has passed through herdless ten times; does origin.url point back here?"};
    case Fault::target_too_long: return {414, "the target is longer than limits.max_target"};
    case Fault::head_too_large:
      return {431, "the head is larger than limits.max_request_head, or a field than 64 KiB"};
    case Fault::too_many_fields: return {431, "the head has more fields than limits.max_fields"};
    case Fault::chunk_line_too_long: return {400, "a chunk line is longer than limits.max_chunk_line"};
    case Fault::trailers_too_long: return {431, "the trailers are larger than limits.max_trailers"};
    case Fault::body_too_large: return {413, "the body is larger than limits.max_request_body"};
    case Fault::too_many_connections: return {503, "there are more connections than limits.max_connections"};
    default: return {400, "it is not valid HTTP/1.1"};
  }
}

Explanation explain_origin_fault(Fault fault) {
  switch (fault) {
    case Fault::closed:
    case Fault::reset: return {502, "the connection ended before the answer did"};
    case Fault::cancelled: return {503, "herdless is shutting down"};
    case Fault::queue_full:
      return {503, "the greediest requests are shed, at origin.max_queue or just before wait_timeout"};
    case Fault::queue_timeout: return {504, "no slot within wait_timeout; see origin.max_concurrency"};
    case Fault::origin_down: return {503, "every replica is down"};
    case Fault::no_socket: return {503, "no descriptor is left to connect with; see `ulimit -n`"};
    case Fault::no_port:
      return {503, "no local port is left to connect from; see net.ipv4.ip_local_port_range"};
    case Fault::backlog_full: return {504, "its backlog stayed full for longer than origin.response_timeout"};
    case Fault::unreachable: return {502, "it cannot be reached"};
    case Fault::stream_timeout: return {504, "a stream was silent for longer than limits.stream_timeout"};
    case Fault::connect_timeout: return {504, "no connection within origin.connect_timeout"};
    case Fault::head_timeout:
    case Fault::body_timeout:
    case Fault::send_timeout: return {504, "it was silent for longer than origin.response_timeout"};
    case Fault::head_too_large:
      return {502, "the head is larger than limits.max_response_head, or a field than 64 KiB"};
    default: return {502, explain_client_fault(fault).text};
  }
}

}  // namespace herdless::net
