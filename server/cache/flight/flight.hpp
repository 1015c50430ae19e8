#pragma once

#include "cache/flight/broadcast.hpp"

namespace herdless::cache {

class Download;
using DownloadPtr = std::shared_ptr<Download>;

// One shared fetch. It belongs to the cache; every client, the first too, is only a reader.
struct Flight : Broadcast {
  Flight(Memory& memory, const policy::Request& cause, std::string_view vary, bool keep_credentials);

  // Gives the request a body, as QUERY needs. Call it before the flight is run.
  void set_body(std::string_view method, std::string whole) {
    head.method = method;
    body = std::move(whole);
    charge.set(charge.bytes() + heap_size(body));
  }

  // These are fixed before anyone else sees the flight.
  http::RequestHead head;
  std::string body;
  policy::Request request;     // `head`, classified
  policy::Asker asker;         // of the request that caused it
  EntryPtr previous;           // the copy that it refreshes
  uint64_t previous_seen = 0;  // how far the purge log stood when that was found
  policy::Pace pace_of_page;
  DownloadPtr download;  // set if the flight is for one slice of a large file
  uint64_t slice = 0;
  bool background = false;
  bool is_known_page = false;
  bool was_too_large = false;  // The page's last answer was past max_object.
  Time urgent_from = Time::max();
  Charge charge;
  // This covers the bytes of the answer, which slow readers can hold for any time. Only the producer uses it.
  Reservation share;
  std::atomic<bool> wants_forms{false};  // someone is likely to ask for it compressed

  static constexpr uint64_t not_begun = UINT64_MAX;
  std::atomic<uint64_t> began_after{not_begun};  // how far the purge log stood
  std::atomic<bool> must_render{false};          // it must not use an earlier copy from another node

  bool is_joinable() const { return join_state == JoinState::open; }
  bool is_overtaken() const { return join_state >= JoinState::overtaken; }
  void close(JoinState why = JoinState::closed) { join_state = std::max(join_state, why); }

  // These, and the three methods above, are guarded by the lock of the key's shard.
  policy::Variant variant;        // a guess, until the head arrives
  std::optional<bool> is_public;  // known once the head has arrived
  JoinState join_state = JoinState::open;
  bool is_observed = false;      // something other than a client wants it to run
  std::string tags;              // of `previous` and of the head, as far as they are known
  std::string_view answer_head;  // points into `previous`, and later into the flight's Opening
  Traits traits() const { return {request.key, tags, answer_head}; }
};

using FlightPtr = std::shared_ptr<Flight>;

}  // namespace herdless::cache
