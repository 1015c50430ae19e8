#pragma once

#include "http/head_view.hpp"
#include "policy/request.hpp"

namespace herdless::proxy {

// What one reader gets of a full answer, given its conditions, range and ignored parameters.
struct Reply {
  http::HeadView head() const { return own_head ? *own_head : shared_head; }

  http::HeadView shared_head;
  std::optional<uint64_t> length;
  uint64_t offset = 0;
  std::optional<http::ResponseHead> own_head = {};  // where the shared one does not serve as it is
};

Reply shape_reply(const policy::Request& request, const http::HeadView& head, std::optional<uint64_t> length);

// A client that holds a compressed form gets its 304 also while only the plain one is at hand.
std::optional<http::ResponseHead> unchanged_form(const http::Fields& request,
                                                 const http::ResponseHead& plain);

}  // namespace herdless::proxy
