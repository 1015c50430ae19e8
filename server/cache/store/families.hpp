#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "policy/request/family.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::cache {

// Whether each family's last answer could be shared, in a table of a fixed size. Thread-safe, without a lock:
// a race can only lose an update, which the next answer makes again.
class Families {
 public:
  policy::Sharing of(const policy::Request& request, Time now) const;
  void learn_from(const policy::Request& sent, int status, const policy::Verdict& verdict, Time now);

 private:
  using Bucket = std::array<std::atomic<uint64_t>, 4>;

  std::vector<Bucket> buckets_ = std::vector<Bucket>(size_t{1} << 13U);
};

}  // namespace herdless::cache
