#pragma once

#include "http/message/head.hpp"

namespace herdless::http {

// A response's head on its way out, without framing. It offers its fields, and each protocol spells them. The
// texts belong to whatever gave them.
class HeadView {
 public:
  HeadView(const ResponseHead& head)
      : status_(head.status), reason_(head.reason), lines_(head.fields.wire()) {}
  // Of a head that is kept as ResponseHead::wire() gives it.
  HeadView(int status, std::string_view wire) : status_(status), wire_(wire) {}

  // With further `Name: value` lines, which are one request's own.
  HeadView with(std::string_view own_lines) const {
    HeadView longer = *this;
    longer.own_lines_ = own_lines;
    return longer;
  }

  int status() const { return status_; }
  // It reuses the buffers of `spent`.
  ResponseHead copy(ResponseHead&& spent = {}) const;

  template <typename Visit>
  void for_each_field(const Visit& visit) const {
    for (std::string_view lines : {wire_.empty() ? lines_ : wire_.substr(wire_.find('\n') + 1), own_lines_}) {
      while (!lines.empty()) visit(take_field(lines));
    }
  }

  // HTTP/1's shortcut: the status line and the fields, which a stored head has as text already.
  void append_as_http1(std::string& out) const {
    wire_.empty() ? append(out, "HTTP/1.1 ", status_, ' ', reason_, "\r\n", lines_, own_lines_)
                  : append(out, wire_, own_lines_);
  }

 private:
  int status_;
  std::string_view wire_;  // or else the next two
  std::string_view reason_;
  std::string_view lines_;
  std::string_view own_lines_;
};

}  // namespace herdless::http
