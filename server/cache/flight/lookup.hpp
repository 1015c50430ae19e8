#pragma once

#include "cache/flight/fill.hpp"
#include "cache/store/store.hpp"

namespace herdless::cache {

// What a waiter learned from a flight that turned out not to be for it.
struct Hint {
  std::string vary;
  bool not_public = false;
  size_t tag_purges = 0;    // that the flight had met when this request joined it
  bool drew_early = false;  // XFetch has chosen this request already

  // True if the flight, which has its head or has ended, is not for this request.
  bool learn_from(const Progress& progress, const policy::Request& request);
};

// What to do with one request.
struct Lookup {
  enum class Action {
    serve,   // send `entry`
    wait,    // follow `reader`
    pass,    // fetch alone
    reject,  // send `status`
  };
  Action action = Action::pass;
  policy::Report report;
  EntryPtr entry;  // unless serving: a stale copy to fall back on, if its window allows when the time comes
  std::optional<Reader> reader;
  std::optional<Fill> fill;  // a flight that this request started, and that the caller must now run
  uint64_t removals = 0;     // for learn_from_pass()
  std::optional<uint64_t> hot_at_version;  // for HotEntries: set if the page is a popular one
  int status = 0;
  Duration retry_after{};
};

// Looks up, and joins or starts a flight, in one atomic step.
Lookup look_up(Store& store, const policy::Request& request, Hint& hint, Time now, Random& random);

// For warming: the flight of this variant, whatever is stored. The reader only observes.
Lookup join_or_start_refresh(Store& store, const policy::Request& request, bool must_render);

struct Lesson {
  policy::Cause cause;  // why the answer is not stored
  // Set if it can be. The rest of the fetch is then a flight, and its client one of the readers.
  std::optional<Reader> reader;
  std::optional<Fill> fill;
};

// Takes in the head of the answer to a request that look_up() told to fetch alone.
Lesson learn_from_pass(Store& store, const policy::Request& request, uint64_t removals,
                       const Arrival& arrival);

}  // namespace herdless::cache
