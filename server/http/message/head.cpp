#include "http/message/head.hpp"

#include <boost/beast/http/status.hpp>

namespace herdless::http {

ResponseHead ResponseHead::with_status(int status) {
  ResponseHead head;
  head.status = status;
  head.reason = reason_phrase(status);
  return head;
}

std::string ResponseHead::wire() const {
  std::string out;
  out.reserve(std::string_view("HTTP/1.1 200 \r\n").size() + reason.size() + fields.wire().size());
  append(out, "HTTP/1.1 ", status, ' ', reason, "\r\n", fields.wire());
  return out;
}

ResponseHead ResponseHead::from_wire(std::string_view wire) {
  std::string_view line = before(take_until(wire, '\n'), '\r');
  take_until(line, ' ');
  ResponseHead head;
  head.status = static_cast<int>(parse_decimal(take_until(line, ' ')).value_or(0));
  head.reason = line;
  head.fields = Fields::from_wire(wire);
  return head;
}

std::string_view reason_phrase(int status) {
  const auto known = boost::beast::http::int_to_status(static_cast<unsigned>(status));
  return known != boost::beast::http::status::unknown ? std::string_view(obsolete_reason(known)) : "";
}

std::string_view media_type(const Fields& fields) {
  return trim(before(fields.value("Content-Type"), ';'));
}

bool is_endless_stream(const ResponseHead& head) {
  const std::string_view type = media_type(head.fields);
  return head.status == 101 || iequals(type, "text/event-stream") ||
         iequals(type, "multipart/x-mixed-replace");
}

}  // namespace herdless::http
