#include "http/head_view.hpp"

namespace herdless::http {

ResponseHead HeadView::copy() const {
  ResponseHead head = wire_.empty() ? ResponseHead{status_, std::string(reason_), 11, {}}
                                    : ResponseHead::from_wire(before(wire_, '\n'));
  for_each_field([&](Field field) { head.fields.add(field.name, field.value); });
  return head;
}

}  // namespace herdless::http
