#pragma once

#include "cache/flight/broadcast.hpp"

namespace herdless::cache {

// One shared fetch. It belongs to the cache; every client, the first too, is only a reader.
struct Flight : Broadcast {
  Flight(Memory& memory, const policy::Request& cause, std::string_view vary, bool keep_credentials);

  // Fixed before anyone else sees the flight.
  http::RequestHead head;
  policy::Request request;  // `head`, classified
  EntryPtr previous;        // the copy that it refreshes
  bool background = false;
  bool must_render = false;  // a copy that another node made earlier will not do
  Charge charge;
  std::atomic<bool> wants_forms{false};  // someone is likely to ask for it compressed

  // Guarded by the lock of the key's shard.
  policy::Variant variant;        // a guess, until the head arrives
  std::optional<bool> is_public;  // known once the head has arrived
  bool joinable = true;
  bool is_observed = false;              // something other than a client wants it to run
  std::string tags;                      // of `previous` and of the head, as far as they are known
  std::vector<std::string> purged_tags;  // since it began, while it has no head
};

using FlightPtr = std::shared_ptr<Flight>;

}  // namespace herdless::cache
