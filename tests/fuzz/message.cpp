#include "fuzz/targets.hpp"
#include "net/http1/message_reader.hpp"
#include "net/http1/request_rules.hpp"
#include "net/proxy_protocol.hpp"

namespace herdless::fuzz {
namespace {

using net::Fault;

net::Limits small_limits() {
  net::Limits limits;
  limits.max_target = 100;
  limits.max_request_head = limits.max_response_head = 600;
  limits.max_fields = 20;
  limits.max_chunk_line = limits.max_trailers = 60;
  return limits;
}

std::optional<http::Framing> accept_head(const http::RequestHead& head, std::string& transcript) {
  net::Incoming incoming{head, {}, {}};
  if (net::admit_request(incoming, small_limits()) != Fault::none) return std::nullopt;
  const http::Fields& kept = incoming.head.fields;
  require(!kept.has("Content-Length") && !kept.has("Transfer-Encoding"),
          "a client's framing is never passed on");
  require(incoming.head.target.find_first_of(" \r\n") == std::string::npos, "a target is one word");
  append(transcript, head.method, ' ', incoming.head.target, '\n', kept.wire());
  return incoming.framing;
}

std::optional<http::Framing> accept_head(const http::ResponseHead& head, std::string& transcript) {
  require(http::ResponseHead::from_wire(head.wire()).wire() == head.wire(),
          "a stored head reads back the same");
  transcript += head.wire();
  return http::response_framing(head, false);
}

// This stands in for a stream. The reader has room for at least half of what it is asked to read.
struct Packet {
  net::Stream::Read try_read(std::span<char> into) const { return {bytes.copy(into.data(), into.size())}; }

  std::string_view bytes;
};

// Every complete message in the input, when it arrives in pieces of this size.
template <typename Head>
std::string read_messages(std::string_view input, size_t piece_size) {
  const net::Limits limits = small_limits();
  net::MessageReader reader;
  std::string complete;
  std::string current;
  for (bool in_body = false;;) {
    Fault fault = Fault::none;
    if (in_body) {
      const net::BodyPiece piece = reader.take_body();
      fault = piece.fault;
      current += piece.data;
      in_body = !piece.last;
      if (piece.last) complete += std::exchange(current, {});
    } else if (Head head; (fault = reader.take_head(limits, head)) == Fault::none) {
      for (const http::Field field : head.fields) {
        require(http::is_token(field.name), "a field name is a token");
        require(field.value.find_first_of(std::string_view("\r\n\0", 3)) == std::string::npos,
                "a value is one line");
      }
      const auto framing = accept_head(head, current);
      if (!framing) return complete;
      reader.start_body(*framing, limits);
      in_body = true;
    }
    if (fault == Fault::none) continue;
    if (fault != Fault::again || input.empty()) return complete;
    Packet packet{input.substr(0, piece_size)};
    reader.try_fill(packet, 2 * packet.bytes.size());
    input.remove_prefix(std::min(piece_size, input.size()));
  }
}

template <typename Head>
void compare_arrivals(std::string_view input) {
  const std::string at_once = read_messages<Head>(input, input.size());
  for (const size_t size : {1U, 7U})
    require(read_messages<Head>(input, size) == at_once, "packet sizes change nothing");
}

}  // namespace

void message(std::string_view input) {
  const net::ProxyHeader header = net::parse_proxy_header(input);
  require(header.size <= input.size(), "a PROXY header lies within its input");
  compare_arrivals<http::RequestHead>(input);
  compare_arrivals<http::ResponseHead>(input);
}

}  // namespace herdless::fuzz
