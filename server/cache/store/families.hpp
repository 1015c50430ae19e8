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
  struct alignas(8) Note {
    uint32_t tag;  // 0 where there is none
    uint32_t is_unshared : 1;
    uint32_t minute : 31;

    bool operator==(const Note&) const = default;
    bool is_current(uint32_t now) const { return tag != 0 && minute + minutes_remembered > now; }
  };
  static constexpr uint32_t minutes_remembered = 12 * 60;
  using Bucket = std::array<std::atomic<Note>, 4>;

  std::vector<Bucket> buckets_ = std::vector<Bucket>(size_t{1} << 13U);
};

}  // namespace herdless::cache
