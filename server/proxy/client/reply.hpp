#pragma once

#include "cache/object/entry.hpp"
#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// What one reader gets of a full answer, given its method, conditions, range and ignored parameters.
struct Reply {
  int status = 200;
  std::string own_head;  // empty where the shared head serves as it is
  uint64_t offset = 0;
  std::optional<uint64_t> length;
  bool has_body = true;

  std::string_view head_or(std::string_view shared) const { return own_head.empty() ? shared : own_head; }
};

Reply shape_reply(const policy::Request& request, int status, std::string_view head,
                  std::optional<uint64_t> length);

// The caller keeps the body alive until the task ends.
Task<net::Fault> send_whole(Visit& visit, int status, std::string_view head, http::Bytes body,
                            std::optional<Duration> age);
// In the encoding that suits the client best, of those that are at hand.
Task<net::Fault> send_negotiated(Visit& visit, const cache::Entry& entry, std::optional<Duration> age);
Task<net::Fault> send_entry(Visit& visit, const cache::Entry& entry, Time now);

// A response of our own, in plain text.
Task<> send_error(Visit& visit, int status, std::string_view text = {},
                  std::optional<Duration> retry_after = {});
void log_refusal(const Visit& visit, net::Fault fault);
Task<> refuse_request(Visit& visit, net::Fault fault);

// After a failure: the stale copy if its window allows, or else this status.
bool can_fall_back(const Visit& visit, const cache::EntryPtr& stale);
Task<> send_stale_or_error(Visit& visit, cache::EntryPtr stale, int status, policy::Reason reason);

}  // namespace herdless::proxy
