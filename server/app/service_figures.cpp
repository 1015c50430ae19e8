#include <numeric>
#include "admin/pages.hpp"
#include "app/service.hpp"
#include "app/service_thread.hpp"

namespace herdless::app {

admin::Figures Service::figures() {
  const cache::Store::Totals totals = storage_.store.totals();
  const auto number = [](auto value) { return static_cast<int64_t>(value); };
  admin::Figures figures;
  const Time now = surroundings_.clock();
  size_t queued = 0;
  size_t active = 0;
  figures.now = now;
  figures.site = site();
  constexpr uint64_t purges_shown = 10;
  figures.purges = storage_.store.purges().latest(purges_shown);
  {
    const std::lock_guard lock(site_mutex_);
    figures.last_reload = last_reload_;
  }
  figures.cache = storage_.store.settings();
  for (const auto& origin : figures.site->origins) {
    const origin::Admission::Status& status = figures.origins.emplace_back(origin->admission.status(now));
    queued += status.queued;
    active += status.active;
  }
  for (const std::lock_guard lock(site_mutex_); const auto& [file, certificate] : certificates_)
    figures.certificates.emplace_back(file,
                                      certificate ? (certificate->expires_at() - proxy::today()) / 1s : 0);
  figures.routes = metrics_.route_totals();
  for (observe::PageCount& page : metrics_.busiest_pages(10, now)) {
    admin::BusyPage busy{std::move(page)};
    const cache::Store::Slot slot(storage_.store, busy.count.key);
    if (slot.page() != nullptr) busy.waiters = slot.page()->waiter_count();
    if (slot.page() != nullptr && !slot.page()->entries().empty()) {
      const policy::Freshness& newest = slot.page()->entries().front()->freshness;
      busy.delta = newest.delta;
      busy.time_left = newest.time_left(now);
    }
    figures.busiest.push_back(busy);
  }
  const disk::Totals disk = disk_ ? disk_->totals() : disk::Totals();
  figures.process = {
      {"uptime_seconds", "Time since the start.", (net::now() - started_) / 1s},
      {"connections", "Open client connections.", number(connections_.load())},
      {"waiters", "Requests that are waiting for a flight.",
       metrics_.total(&observe::WorkerCounters::waiters)},
      {"long_waits", "Visitors who have waited over 5 s for the origin, and still do.",
       metrics_.total(&observe::WorkerCounters::long_waits)},
      {"failed_total", "Visitors who got a 5xx, or left after a second without an answer.",
       metrics_.total(&observe::WorkerCounters::failed)},
      {"saved_seconds_total", "Render time that the cache has spared the origin.",
       metrics_.total(&observe::WorkerCounters::saved_microseconds) / 1'000'000},
      {"flights", "Shared fetches, queued or under way.", number(totals.flights)},
      {"queued", "Requests that are waiting for a slot at any origin.", number(queued)},
      {"rendering", "Requests that hold a slot at any origin.", number(active)},
      {"entries", "Stored responses.", number(totals.entries)},
      {"memory_bytes", "Memory counted against cache.max_memory.", number(storage_.store.memory().used())},
      {"memory_limit_bytes", "The value of cache.max_memory.", number(storage_.store.memory().limit())},
      {"evictions_total", "Entries removed to make room.", number(totals.evictions)},
      {"compressions_total", "Entries that were given gzip and Brotli forms.",
       number(storage_.compressor.compressed())},
      {"sent_bytes_total", "Body bytes sent to clients.",
       metrics_.total(&observe::WorkerCounters::bytes_sent)},
      {"log_dropped_total", "Access log lines lost to a slow or full disk.",
       number(access_log_.dropped_lines())},
      {"snapshot_saves_total", "Times that the snapshot or the disk was brought up to date.",
       number(disk.saves)},
      {"snapshot_failures_total", "Failures of the snapshot or the disk.", number(disk.failures)},
  };
  if (!config_.disk.is_snapshot()) {
    figures.process.insert(
        figures.process.end(),
        {
            {"disk_up", "1 while the disk tier is in use.", number(disk.is_up)},
            {"disk_entries", "Responses and slices on disk.", number(disk.entries)},
            {"disk_bytes", "Bytes counted against cache.disk.max_size.", number(disk.bytes)},
            {"disk_limit_bytes", "The value of cache.disk.max_size.", number(disk.limit_bytes)},
            {"disk_hits_total", "Entries taken from the disk.", number(disk.hits)},
            {"disk_written_bytes_total", "Bytes of entries written to the disk.", number(disk.written_bytes)},
            {"disk_evictions_total", "Entries removed from the disk to make room.", number(disk.evictions)},
            {"disk_skipped_total", "Reads and writes given up because the disk was slow.",
             number(disk.skipped)},
            {"disk_failures_total", "Failed writes, damaged entries and losses of the tier.",
             number(disk.failures)},
        });
  }
  if (fleet_) {
    const fleet::Node::Counts& counts = fleet_->counts;
    figures.process.insert(
        figures.process.end(),
        {
            {"fleet_up", "1 while Redis is in use, and 0 while this node goes on alone.",
             number(fleet_->is_up())},
            {"fleet_found_total", "Entries taken from the fleet.", number(counts.found.load())},
            {"fleet_published_total", "Entries given to the fleet.", number(counts.published.load())},
            {"fleet_waits_total", "Flights that waited for another node's render.",
             number(counts.waits.load())},
            {"fleet_fallbacks_total", "Flights that went on without Redis.", number(counts.fallbacks.load())},
            {"fleet_lost_leases_total", "Renders that outlived their lease.",
             number(counts.lost_leases.load())},
        });
  }
  return figures;
}

void Service::record_history() {
  int64_t requests = 0, from_cache = 0, fetches = 0, errors = 0, finished = 0, origin_time = 0, wait_time = 0,
          active = 0, queued = 0;
  const auto sum = [](const auto& counts, size_t most = SIZE_MAX) {
    return std::accumulate(counts.begin(), counts.begin() + std::min(most, counts.size()), int64_t{0});
  };
  for (const observe::RouteTotals& route : metrics_.route_totals()) {
    requests += sum(route.outcomes);
    from_cache += sum(route.outcomes, static_cast<size_t>(policy::Outcome::stale_error) + 1) +
                  route.outcomes[static_cast<size_t>(policy::Outcome::collapsed)];
    fetches += sum(route.fetches), errors += route.origin_errors, finished += sum(route.origin_time.buckets);
    origin_time += route.origin_time.microseconds, wait_time += route.waits.microseconds;
  }
  for (const auto& origin : admin_->worker.site->origins) {
    const origin::Admission::Status status = origin->admission.status(surroundings_.clock());
    for (const origin::Health::Replica& replica : status.replicas)
      active += static_cast<int64_t>(replica.outstanding);
    queued += static_cast<int64_t>(status.queued);
  }
  using Counters = observe::WorkerCounters;
  history_.add({std::chrono::system_clock::now().time_since_epoch() / 1ms, started_.time_since_epoch() / 1ms,
                requests, from_cache, metrics_.total(&Counters::failed), fetches, errors, finished,
                origin_time, wait_time, metrics_.total(&Counters::saved_microseconds), active, queued,
                metrics_.total(&Counters::long_waits), static_cast<int64_t>(storage_.store.memory().used()),
                static_cast<int64_t>(disk_ ? disk_->totals().bytes : 0)});
}

fleet::Host Service::as_fleet_host() {
  const auto describe = [this] {
    const cache::Store::Totals totals = storage_.store.totals();
    size_t queued = 0, active = 0;
    for (const auto held = site(); const auto& origin : held->origins) {
      const origin::Admission::Status status = origin->admission.status(surroundings_.clock());
      queued += status.queued, active += status.active;
    }
    const auto figure = [](std::string_view name, auto value) {
      return admin::Figure{name, "", static_cast<int64_t>(value)};
    };
    return admin::describe_node(
        {figure("uptime_seconds", (net::now() - started_) / 1s), figure("connections", connections_.load()),
         figure("waiters", metrics_.total(&observe::WorkerCounters::waiters)), figure("queued", queued),
         figure("rendering", active), figure("entries", totals.entries),
         figure("memory_bytes", storage_.store.memory().used())});
  };
  const auto answer = [this](std::string_view question, const fleet::Members::Respond& respond) {
    admin_->loop.post([this, text = std::string(question), respond] {
      admin_->loop.spawn(admin::answer_other_node(*this, text, respond));
    });
  };
  return {describe, answer, [this] { return site()->origins; }, surroundings_.resolver, surroundings_.clock};
}

}  // namespace herdless::app
