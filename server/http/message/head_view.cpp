#include "http/message/head_view.hpp"

namespace herdless::http {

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

}  // namespace herdless::http
