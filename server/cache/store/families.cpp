#include "cache/store/families.hpp"

#include <algorithm>

#include "http/text/hash.hpp"

namespace herdless::cache {
namespace {

using policy::Sharing;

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
    const Note note = place.load(std::memory_order_relaxed);
    if (note.tag == family_tag(hash) && note.is_current(minute_of(now)))
      return note.is_unshared != 0 ? Sharing::unshared : Sharing::shared;
  }
  return Sharing::unknown;
}

void Families::learn_from(const policy::Request& sent, int status, const policy::Verdict& verdict, Time now) {
  // An error says nothing about the pages that exist, nor a member's page about a stranger's.
  if (status >= 400 || (verdict.refusal && sent.credentials)) return;
  const size_t hash = family_hash(sent);
  const Note fresh{family_tag(hash), static_cast<bool>(verdict.refusal), minute_of(now) & INT32_MAX};
  // The family's own note is replaced, or else the least useful. A site with many different paths must not
  // push out the few families that are not shared.
  const auto worth = [&](const std::atomic<Note>& place) -> uint64_t {
    const Note note = place.load(std::memory_order_relaxed);
    if (note.tag == fresh.tag) return 0;
    return note.is_current(fresh.minute) ? uint64_t{note.is_unshared} << 32U | (note.minute + 2U) : 1;
  };
  std::atomic<Note>& chosen = *std::ranges::min_element(buckets_[hash % buckets_.size()], {}, worth);
  // Most answers change nothing. Skipping the write lets the cores go on sharing the cache line.
  if (chosen.load(std::memory_order_relaxed) != fresh) chosen.store(fresh, std::memory_order_relaxed);
}

}  // namespace herdless::cache
