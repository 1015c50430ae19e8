#include "http/message/framing.hpp"

#include <limits>

namespace herdless::http {
namespace {

std::optional<Framing> declared_framing(const Fields& fields, int version) {
  Framing framing;
  // The spellings with an underscore have the same signatures, so this covers them too.
  if (!fields.may_have("Content-Length") && !fields.may_have("Transfer-Encoding")) return framing;
  for (const Field field : fields) {
    if (iequals(field.name, "Transfer-Encoding")) {
      if (framing.kind != Framing::Kind::none || version < 11 || !iequals(field.value, "chunked"))
        return std::nullopt;
      framing.kind = Framing::Kind::chunked;
    } else if (iequals(field.name, "Content-Length")) {
      const auto length = parse_decimal(field.value);
      if (!length || *length > std::numeric_limits<int64_t>::max()) return std::nullopt;
      if (framing.kind != Framing::Kind::none && framing.length != length) return std::nullopt;
      framing = {Framing::Kind::length, length};
    } else if (iequals(field.name, "Content_Length") || iequals(field.name, "Transfer_Encoding")) {
      // Some servers fold `_` into `-`, and would take such a field for the real one.
      return std::nullopt;
    }
  }
  return framing;
}

}  // namespace

std::optional<Framing> request_framing(const RequestHead& head) {
  const auto framing = declared_framing(head.fields, head.version);
  if (framing && framing->length && head.fields.count("Content-Length") > 1) return std::nullopt;
  return framing;
}

std::optional<Framing> response_framing(const ResponseHead& head, bool answers_head) {
  auto framing = declared_framing(head.fields, head.version);
  if (!framing) return std::nullopt;
  if (!status_has_body(head.status)) return Framing{};
  if (answers_head) return Framing{Framing::Kind::none, framing->length};
  if (framing->kind == Framing::Kind::none) framing->kind = Framing::Kind::until_close;
  return framing;
}

bool wants_keep_alive(const Fields& fields, int version) {
  return !fields.has_token("Connection", "close") &&
         (version >= 11 || fields.has_token("Connection", "keep-alive"));
}

}  // namespace herdless::http
