#include "proxy/client/recall.hpp"

#include "proxy/client/reply.hpp"
#include "tier/disk/disk.hpp"

namespace herdless::proxy {
namespace {

constexpr size_t largest_passing_body = size_t{256} << 10U;

// What is worked out for an entry is worked out once, in memory.
bool can_pass_through(const Visit& visit, const cache::Entry& entry) {
  return entry.body().size <= largest_passing_body && !entry.answer().is_outline &&
         !(entry.lacks_forms() && !visit.worker.storage.compressor.is_full(entry.body().size) &&
           http::wants_a_coding(visit.request.head->fields));
}

void report_hit(Visit& visit, const policy::Freshness& times, Time now) {
  visit.report = {};
  visit.report.outcome = policy::Outcome::hit;
  visit.report.tier = policy::Tier::disk;
  visit.report.ttl = times.time_left(now);
  visit.report.saved = times.delta;
}

}  // namespace

Task<bool> serve_from_disk(Visit& visit, cache::Hint& hint) {
  Worker& worker = visit.worker;
  Storage& storage = worker.storage;
  const policy::Request& request = visit.request;
  disk::Disk* disk = nullptr;
  for (tier::Tier* each : storage.tiers) disk = disk != nullptr ? disk : dynamic_cast<disk::Disk*>(each);
  const bool moves_up = visit.may_meet_esi() || disk->is_popular(request.key);

  if (auto cached = moves_up || !visit.client.sends_from_files()
                        ? std::nullopt
                        : disk->peek(request, !storage.compressor.is_full(largest_passing_body))) {
    const Time now = worker.now();
    if (cache::is_plain_hit(cached->answer, cached->freshness, request, hint, now, worker.random)) {
      report_hit(visit, cached->freshness, now);
      visit.note_copy_served(cached->answer, false);
      const Source source{.head = {cached->answer.status, cached->answer.head},
                          .age = cached->freshness.age(now),
                          .bytes = cached->body};
      Delivery sending = deliver(visit, source);
      sending.start();
      cached.reset();
      co_await sending;
      co_return true;
    }
  }

  if (storage.store.memory().exceeded()) co_await storage.wait_for_room(worker.loop);
  const cache::Body::Place place = moves_up ? cache::Body::Place::best : cache::Body::Place::heap;
  cache::BackingCopy recalled = co_await disk->recall(worker.loop, request, place);
  hint.recalls_left = recalled.entry || recalled.position != 0 ? hint.recalls_left - 1 : 0;
  if (const cache::EntryPtr& entry = recalled.entry; entry && !moves_up && can_pass_through(visit, *entry)) {
    const Time now = worker.now();
    if (storage.store.backing()->current_times(request.key, recalled) == entry->freshness &&
        cache::is_plain_hit(entry->answer(), entry->freshness, request, hint, now, worker.random)) {
      report_hit(visit, entry->freshness, now);
      co_await send_entry(visit, *entry, now);
      co_return true;
    }
  }
  hint.recalled = std::move(recalled);
  co_return false;
}

}  // namespace herdless::proxy
