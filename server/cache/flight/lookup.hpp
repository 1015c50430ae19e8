#pragma once

#include "cache/flight/fill.hpp"

namespace herdless::cache {

// What a waiter learned from a flight that turned out not to be for it.
struct Hint {
  std::string vary;
  bool not_public = false;
  std::optional<uint64_t> came_after = {};  // how far the purge log stood at its first lookup
  bool drew_early = false;                  // XFetch has chosen this request already

  std::string unknown_header = {};  // a request header that kept it from sharing a copy or a flight
  int addresses_shown = 0;          // flights that it left because the page showed another client's address

  bool has_waited = false;
  int tier_reads_left = 0;     // how often it may still be sent to the store's backing
  BackingCopy from_tier = {};  // for the next lookup to store

  // Returns true if the flight, which has its head or has ended, is not for this request.
  bool learn_from(const Progress& progress, const policy::Request& request);
};

// Marks a request that goes to the origin untouched to find out what its page is like. While the probe lives,
// others who ask for the key share one clean fetch.
struct EndProbe {
  std::string_view key;
  void operator()(Store* store) const { Store::PageLock(*store, key).edit().set_probe(false); }
};
using Probe = std::unique_ptr<Store, EndProbe>;

// What to do with one request.
struct Lookup {
  enum class Action {
    serve,      // send `entry`
    read_tier,  // ask the backing, and look again
    wait,       // follow `reader`
    pass,       // fetch alone
    reject,     // send `notice`, or else `status`
  };
  struct Seen {
    uint64_t version = 0;
    uint64_t purges = 0;
  };

  Action action = Action::pass;
  policy::Report report;
  EntryPtr entry;  // unless serving: a stale copy to fall back on, if its window allows when the time comes
  std::optional<Reader> reader;
  std::optional<Fill> fill;  // a flight that this request started, and that the caller must now run
  std::optional<Seen> hot;   // for HotEntries: set if the page is a popular one
  Probe probe;
  FlightPtr slice_flight;  // from look_up_slice(): the flight that `reader` follows
  EntryPtr notice;
  int status = 0;
  Duration retry_after{};
};

// Whether look_up() would serve this copy, and do nothing else.
inline bool is_plain_hit(const Answer& answer, const policy::Freshness& times, const policy::Request& request,
                         Hint& hint, Time now, Random& random, policy::Pace pace = {}) {
  if (hint.drew_early || !answer.may_go_to(request) || !answer.matches(request) || !times.is_fresh(now))
    return false;
  hint.drew_early = policy::should_refresh_early(times, *request.route, now, random, pace);
  return !hint.drew_early;
}

// Looks up, and joins or starts a flight, in one atomic step.
Lookup look_up(Store& store, const policy::Request& request, Hint& hint, Time now, Random& random);

// Takes in the head of the answer to a request that look_up() told to fetch alone. `began_after` is how far
// the purge log stood before it was sent. The result has the reason why the answer is not stored, or else a
// flight that has taken the head, and a reader of it. The request's probe is ended if it has done its job.
Lookup learn_from_pass(Store& store, const policy::Request& request, uint64_t began_after, Arrival& arrival,
                       Random& random, Probe* probe = nullptr);

// Whether the page may have one more flight of the kind, plain or not, that this request would start.
bool has_room_for_flight(const Page& page, const policy::Request& request, std::string_view vary,
                         size_t most);

// This does as look_up() for a slice that the disk lacks, with the request that request_for_slice() gives.
// `make_download` is called only if a flight has to be started.
Lookup look_up_slice(Store& store, const policy::Request& request, uint64_t number, Hint& hint, Time now,
                     const std::function<DownloadPtr()>& make_download);

// Warming uses this to get a flight of the variant, whatever is stored. The reader only observes. With
// `must_render`, the flight is one whose fetch has yet to begin.
Lookup join_or_start_refresh(Store& store, const policy::Request& request, bool must_render);

}  // namespace herdless::cache
