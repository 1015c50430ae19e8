#include "cache/store/families.hpp"

#include <bit>

#include "http/text/hash.hpp"

namespace herdless::cache {
namespace {

using policy::Sharing;

constexpr uint32_t minutes_remembered = 12 * 60;

struct FamilyNote {
  uint32_t tag;  // 0 where there is none
  uint32_t is_unshared : 1;
  uint32_t minute : 31;

  bool is_current(uint32_t now) const { return tag != 0 && minute + minutes_remembered > now; }
  // A site with many different paths must not push out the few families that are not shared.
  uint64_t worth(uint32_t now) const {
    return is_current(now) ? uint64_t{is_unshared} << 32U | (minute + 1U) : 0;
  }
};

FamilyNote note_in(const std::atomic<uint64_t>& place) {
  return std::bit_cast<FamilyNote>(place.load(std::memory_order_relaxed));
}

uint32_t minute_of(Time now) {
  return static_cast<uint32_t>(now.time_since_epoch() / 1min) & INT32_MAX;
}

// The hash includes the host, since one route may lead to many sites.
size_t family_hash(const policy::Request& request) {
  return http::keyed_hash(
      concat(request.route->name, ' ', request.head->fields.value("Host"), policy::family_of(request)));
}

uint32_t family_tag(size_t hash) {
  return static_cast<uint32_t>(hash >> 32U) | 1U;
}

}  // namespace

Sharing Families::of(const policy::Request& request, Time now) const {
  const size_t hash = family_hash(request);
  for (const auto& place : buckets_[hash % buckets_.size()]) {
    const FamilyNote note = note_in(place);
    if (note.tag == family_tag(hash) && note.is_current(minute_of(now)))
      return note.is_unshared != 0 ? Sharing::unshared : Sharing::shared;
  }
  return Sharing::unknown;
}

void Families::learn_from(const policy::Request& sent, int status, const policy::Verdict& verdict, Time now) {
  // An error says nothing about the pages that exist, nor a member's page about a stranger's.
  if (status >= 400 || (verdict.refusal && sent.credentials)) return;
  const size_t hash = family_hash(sent);
  const FamilyNote fresh{family_tag(hash), static_cast<bool>(verdict.refusal), minute_of(now) & INT32_MAX};
  Bucket& bucket = buckets_[hash % buckets_.size()];
  std::atomic<uint64_t>* chosen = bucket.data();
  for (auto& place : bucket) {
    const bool is_its_own = note_in(place).tag == fresh.tag;
    if (is_its_own || note_in(place).worth(fresh.minute) < note_in(*chosen).worth(fresh.minute))
      chosen = &place;
    if (is_its_own) break;
  }
  // Most answers change nothing. Skipping the write lets the cores go on sharing the cache line.
  const auto bits = std::bit_cast<uint64_t>(fresh);
  if (chosen->load(std::memory_order_relaxed) != bits) chosen->store(bits, std::memory_order_relaxed);
}

}  // namespace herdless::cache
