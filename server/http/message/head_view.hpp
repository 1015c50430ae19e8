#pragma once

#include "http/message/head.hpp"

namespace herdless::http {

// A view of a response head that is about to be sent, without framing. Each protocol encodes the fields in
// its own way. The view does not own the text.
class HeadView {
 public:
  HeadView(const ResponseHead& head)
      : status_(head.status), reason_(head.reason), lines_(head.fields.wire()) {}
  // Views a head that is stored in the format of ResponseHead::wire().
  HeadView(int status, std::string_view wire) : status_(status), wire_(wire) {}

  // Returns the view with more `Name: value` lines, which belong to one request only.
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

  // Appends the status line and the fields. This is quick for a stored head, which is in HTTP/1 format
  // already.
  void append_as_http1(std::string& out) const {
    wire_.empty() ? append(out, "HTTP/1.1 ", status_, ' ', reason_, "\r\n", lines_, own_lines_)
                  : append(out, wire_, own_lines_);
  }

 private:
  int status_;
  std::string_view wire_;  // if it is empty, reason_ and lines_ are used
  std::string_view reason_;
  std::string_view lines_;
  std::string_view own_lines_;
};

}  // namespace herdless::http
