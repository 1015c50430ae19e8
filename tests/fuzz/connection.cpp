#include <csignal>

#include "app/service.hpp"
#include "fuzz/targets.hpp"
#include "observe/log.hpp"
#include "support/test_origin.hpp"

namespace herdless::fuzz {
namespace {

struct Rig {
  Rig() {
    std::signal(SIGPIPE, SIG_IGN);
    observe::redirect_log(
        [](std::string_view line) { require(line.find("internal error") == std::string::npos, line); });
    service.emplace(config::parse_config(concat("origin: ", origin.url(), R"(
listen: {address: '127.0.0.1:0', http2: true}
workers: 1
admin: {listen: off}
log: {access: /dev/null}
cache: {max_memory: 64KiB, max_object: 300}
defaults: {ttl: 2ms, stale_if_error: 5ms}
routes: [{path: /s*, stale_while_revalidate: 5ms}, {path: /f*, ttl: 1h, ttl_mode: force}])"),
                                         "fuzz.yaml"));
  }

  test::TestOrigin origin;
  std::optional<app::Service> service;
};

void converse(const std::string& requests, std::string_view input) {
  static Rig rig;
  rig.origin.forget();
  rig.origin.handle([answer = std::string(input)](test::Render& render) {
    const test::Message& request = render.request;
    require(request.start_line.ends_with(" HTTP/1.1") && request.has("Host") && request.has("Via"),
            "the origin sees only requests that the proxy wrote");
    require(!(request.has("Content-Length") && request.has("Transfer-Encoding")), "one framing");
    render.wire.send(answer);
    render.wire.finish_writing();
    render.body();
    if (request.has("Upgrade")) render.wire.read(SIZE_MAX);  // what follows may be a tunnel's bytes
  });

  test::Wire client(rig.service->addresses().front());
  client.send(requests);
  // An input that leaves its last body unfinished would otherwise wait for limits.body_timeout.
  client.drain_until_quiet(1ms);
  client.finish_writing();
  client.read(SIZE_MAX);
  require(client.is_closed(), "the connection ends");
  client.reset();
}

// `TYPE FLAGS STREAM payload`, with a digit for each of the first three. In a head, `name value;` is a field.
std::string frame_of(std::string_view line) {
  const auto number = [&] {
    return static_cast<char>(http::parse_decimal(http::take_until(line, ' ')).value_or(0));
  };
  const char type = number(), flags = number(), stream = number();
  std::string payload(type == 1 ? "" : line);
  while (type == 1 && !line.empty()) {
    std::string_view value = http::take_until(line, ';').substr(0, 126);
    const std::string_view name = http::take_until(value, ' ');
    append(payload, '\0', static_cast<char>(name.size()), name, static_cast<char>(value.size()), value);
  }
  return concat('\0', static_cast<char>(payload.size() >> 8U), static_cast<char>(payload.size()), type, flags,
                '\0', '\0', '\0', stream, payload);
}

}  // namespace

// The input of both is what a client sends, and then what the origin answers to each request.
void connection(std::string_view input) {
  constexpr std::string_view last_request = "GET /last HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";
  const std::string requests = concat(take_first_part(input), last_request);
  converse(requests, input);
}

// Frames are written as text between bars, since mutations of HPACK and of lengths would seldom get past
// nghttp2.
void http2(std::string_view input) {
  std::string frames = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame_of("4 0 0");
  for (std::string_view lines = take_first_part(input); !lines.empty();)
    frames += frame_of(http::take_until(lines, '|'));
  converse(frames, input);
}

}  // namespace herdless::fuzz
