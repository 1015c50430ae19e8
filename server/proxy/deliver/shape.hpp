#pragma once

#include "http/message/scratch_head.hpp"
#include "proxy/deliver/recipient.hpp"

namespace herdless::proxy {

constexpr size_t gzip_coding = 1;
static_assert(http::codings[gzip_coding] == "gzip");

// What one client gets of a full answer, given its conditions, range and ignored parameters.
struct Reply {
  http::HeadView head() const { return own_head ? **own_head : shared_head; }

  http::HeadView shared_head;
  std::optional<uint64_t> length;
  uint64_t offset = 0;
  std::optional<http::ScratchHead> own_head = {};  // set if the shared head had to be changed
};

Reply shape_reply(const policy::Request& request, const Source& source, std::optional<uint64_t> length);

// Sends what the request wants of `source.bytes`.
inline Task<net::Fault> send_bytes(Recipient& to, const Source& source) {
  const Reply reply = shape_reply(to.request, source, source.bytes.size);
  return to.respond(reply.head(), source.bytes.part(reply.offset, *reply.length), source.age);
}

// Whether the client has this page already, plain or in any compressed form.
bool holds_a_form(const http::Fields& request, const http::HeadView& plain);

}  // namespace herdless::proxy
