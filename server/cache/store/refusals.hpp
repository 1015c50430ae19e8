#pragma once

#include <vector>

#include "cache/object/entry.hpp"

namespace herdless::cache {

// Records which clients have lately got a status that may depend on who asked, such as 403 or 429.
// A blocked crawler has one user agent or one address, and says nothing about requests with another.
class Refusals {
 public:
  explicit Refusals(std::string its_partition = {}) : partition(std::move(its_partition)) {}

  void add(const policy::Request& request, policy::Asker asker, int status, Time now, Random& random);
  // Keeps a refusal that the origin gave a lifetime. Only the same asker gets it again.
  void keep(policy::Asker asker, EntryPtr answer);

  // Whether a stored copy can no longer be trusted.
  bool are_of_the_page() const;
  bool are_for_everyone() const;
  // Whether this asker would be refused as well. A few bots are several clients too, so a user agent that is
  // not among the few gets one try.
  bool cover(policy::Asker asker, bool has_had_a_try) const;
  EntryPtr answer_kept_for(policy::Asker asker) const;

  int status() const { return status_; }
  Time retry_at() const { return retry_at_; }
  Time until() const { return until_; }
  size_t footprint() const { return heap_size(witnesses_) + heap_size(partition); }
  size_t kept_bytes() const;

  std::string partition;

 private:
  struct Witness {
    policy::Asker asker;
    int times = 0;
    EntryPtr answer = nullptr;
  };

  size_t distinct(size_t policy::Asker::*trait) const;

  std::vector<Witness> witnesses_;  // oldest first
  bool refused_our_own_ = false;
  int count_ = 0;
  int status_ = 0;
  Time retry_at_;
  Time until_;
};

}  // namespace herdless::cache
