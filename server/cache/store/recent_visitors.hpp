#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "cache/object/answer.hpp"

namespace herdless::cache {

// The networks and the unknown headers with which visitors have lately caused fetches. A copy keeps only a
// digest of such headers, so warming learns here how to ask as those visitors do. It is never written
// anywhere. Thread-safe.
class RecentVisitors {
 public:
  struct Profile {
    std::string network;  // as policy::append_network() gives it
    std::string lines;    // of the unknown headers
    int score = 0;  // A fetch adds one, and a fetch of another profile with the same hash subtracts one.
    // If this is false, its headers may be one client's key, which herdless must not go on using by itself.
    bool is_from_several_clients = false;
  };

  void note(const policy::Request& request, const Answer& answer, Time now);
  // Returns the profile whose headers this copy of the page is for, unless it has been forgotten.
  std::optional<Profile> with_headers_of(std::string_view key, const Answer& answer, Time now) const;
  // Returns the most common profile for this page's site. Headers that only one client has sent do not count.
  std::optional<Profile> usual(std::string_view key, Time now) const;
  bool has_any_from_internet(std::string_view key, Time now) const;

 private:
  struct SiteProfile {
    size_t site = 0;      // a hash
    std::string digests;  // as policy::audience::headers_in() gives them
    Profile profile;
    policy::Asker first_asker;
    Time forgotten_at;
  };

  // Returns the site's first profile with the highest score. A score of 0 rules a profile out.
  template <typename Score>
  std::optional<Profile> best(std::string_view key, Time now, const Score& score) const;

  mutable std::mutex mutex_;
  std::array<SiteProfile, 256> places_;
};

}  // namespace herdless::cache
