#pragma once

#include "tier/disk/index/recent_hashes.hpp"
#include "tier/disk/reader.hpp"
#include "tier/read.hpp"

namespace herdless::disk {

// Finds a request's copy, and chooses how it leaves the disk: as an entry, by sendfile, or in pieces. Tier
// describes the two methods. Thread-safe.
class Finder {
 public:
  explicit Finder(SharedState& shared) : shared_(shared) {}

  Task<> read(const tier::Read& read, tier::Copy& copy);
  Task<> read_all(net::Loop& loop, std::string key, std::shared_ptr<const policy::Route> route,
                  std::vector<cache::EntryPtr>& found);

 private:
  // Counts a request for a page that memory lacks, and says whether the page should move into memory.
  bool is_popular(uint64_t page);
  bool has_memory_for(const CopyInfo& info) const;
  // This never waits. It succeeds only if the body is in the page cache and the request has no better form.
  bool open_for_sendfile(const tier::Read& read, const CopyInfo& info, tier::Copy& copy) const;
  Task<> open_in_pieces(const tier::Read& read, CopyInfo info, tier::Copy& copy);
  std::optional<policy::Freshness> times_of(const Frame& frame, const policy::Request& request,
                                            const CopyInfo& info) const;
  void count_hit(const CopyInfo& info);

  SharedState& shared_;
  RecentHashes recent_{size_t{1} << 20U};
  SegmentReader reader_{shared_};
};

}  // namespace herdless::disk
