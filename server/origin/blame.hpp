#pragma once

#include <cstddef>
#include <vector>

namespace herdless::origin {

// Tells a broken replica from a broken page: by how unlikely its run of failures would be if it did as well
// as the others do on the same families. Not thread-safe.
class Blame {
 public:
  explicit Blame(size_t replicas);

  void note(size_t replica, size_t family, bool has_failed);
  bool fails_where_others_succeed(size_t replica) const;
  // Whether the other replicas also fail on the family of this one's last failure.
  bool others_fail_too(size_t replica) const;

 private:
  struct Results {
    void add(bool has_failed);

    double count = 0;  // both fade with each further result
    double failures = 0;
    bool last_failed = false;
  };

  struct OfFamily {
    size_t family = 0;
    size_t replica = 0;
    Results results;
  };

  size_t index_of(size_t replica, size_t family) const;
  Results of_others(size_t replica, const size_t* family) const;

  std::vector<Results> overall_;
  std::vector<OfFamily> by_family_;
  std::vector<std::vector<size_t>> runs_;  // the families of each replica's latest failures in a row
};

}  // namespace herdless::origin
