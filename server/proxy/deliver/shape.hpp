#pragma once

#include "http/message/head_view.hpp"
#include "http/message/scratch_head.hpp"
#include "policy/request/request.hpp"

namespace herdless::proxy {

// What one reader gets of a full answer, given its conditions, range and ignored parameters.
struct Reply {
  http::HeadView head() const { return own_head ? **own_head : shared_head; }

  http::HeadView shared_head;
  std::optional<uint64_t> length;
  uint64_t offset = 0;
  std::optional<http::ScratchHead> own_head = {};  // where the shared one does not serve as it is
};

Reply shape_reply(const policy::Request& request, const http::HeadView& head, std::optional<uint64_t> length);

// Whether the client has this page already, plain or in any compressed form.
bool holds_a_form(const http::Fields& request, const http::HeadView& plain);

}  // namespace herdless::proxy
