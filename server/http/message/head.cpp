#include "http/message/head.hpp"

#include <boost/beast/http/status.hpp>

#include "http/message/head_view.hpp"

namespace herdless::http {

ResponseHead ResponseHead::with_status(int status) {
  return {status, std::string(reason_phrase(status)), 11, {}};
}

std::string ResponseHead::wire() const {
  return concat("HTTP/1.1 ", status, ' ', reason, "\r\n", fields.wire());
}

ResponseHead ResponseHead::from_wire(std::string_view wire) {
  std::string_view line = before(take_until(wire, '\n'), '\r');
  take_until(line, ' ');
  const auto status = static_cast<int>(parse_decimal(take_until(line, ' ')).value_or(0));
  return {status, std::string(line), 11, Fields::from_wire(wire)};
}

ResponseHead HeadView::copy(ResponseHead&& spent) const {
  std::string_view line = before(wire_, '\r');
  take_until(line, ' ');
  take_until(line, ' ');
  ResponseHead head = std::move(spent);
  head.status = status_;
  head.reason = wire_.empty() ? reason_ : line;
  head.fields.clear();
  for_each_field([&](Field field) { head.fields.add(field.name, field.value); });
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
