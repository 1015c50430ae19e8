#pragma once

#include "cache/flight/fill.hpp"

namespace herdless::cache {

struct Lesson {
  policy::Cause cause;  // why the answer is not stored
  // Set if it can be. The rest of the fetch is then a flight, and its client one of the readers.
  std::optional<Reader> reader;
  std::optional<Fill> fill;
  // A probe is one of its page's two renders until its body is in, unless a flight or a marker takes over.
  bool ends_probe = false;
};

// Takes in the head of the answer to a request that look_up() told to fetch alone.
// `began_after` is how far the purge log stood before it was sent.
Lesson learn_from_pass(Store& store, const policy::Request& request, uint64_t began_after,
                       const Arrival& arrival, Random& random);

}  // namespace herdless::cache
