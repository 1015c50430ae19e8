#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace herdless::cache {

// Gives free heap back to the system, both malloc's and the pages' own. Thread-safe.
class HeapTrimmer {
 public:
  HeapTrimmer();
  ~HeapTrimmer();

  // Trims once what is resident beyond `needed` has grown by a part of the cache's `limit`.
  void trim_if_due(size_t needed, size_t limit);

 private:
  int64_t resident_bytes() const;

  int statistics_;
  std::atomic<int64_t> least_slack_{INT64_MAX};  // since the last trim
};

}  // namespace herdless::cache
