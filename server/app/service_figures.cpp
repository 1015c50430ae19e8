#include <boost/asio/ip/host_name.hpp>

#include "app/service_thread.hpp"

namespace herdless::app {

using Counters = observe::WorkerCounters;

admin::Figures Service::load_figures() {
  admin::Figures figures;
  size_t queued = 0, active = 0;
  for (const auto held = site(); const auto& origin : held->origins) {
    const auto& status = figures.origins.emplace_back(origin->admission.status(surroundings_.clock()));
    queued += status.queued, active += status.active;
  }
  figures.process = {
      {"uptime_seconds", "Time since the start.", (net::now() - started_) / 1s},
      {"connections", "Open client connections.", connections_.load()},
      {"waiters", "Requests that are waiting for a flight.", metrics_.total(&Counters::waiters)},
      {"queued", "Requests that are waiting for a slot at any origin.", queued},
      {"rendering", "Requests that hold a slot at any origin.", active},
      {"entries", "Stored responses.", storage_.store.totals().entries},
      {"memory_bytes", "Memory counted against cache.max_memory.", storage_.store.memory().used()},
  };
  return figures;
}

admin::Figures Service::figures() {
  admin::Figures figures = load_figures();
  figures.routes = metrics_.route_totals();
  figures.busiest = metrics_.busiest_pages(10, surroundings_.clock());
  std::unique_lock lock(site_mutex_);
  figures.last_reload = last_reload_;
  for (const auto& [file, certificate] : certificates_)
    figures.certificates.emplace_back(file,
                                      certificate ? (certificate->expires_at() - proxy::today()) / 1s : 0);
  lock.unlock();

  const cache::Store::Totals totals = storage_.store.totals();
  const disk::Totals disk = disk_ ? disk_->totals() : disk::Totals();
  const auto add = [&](std::initializer_list<admin::Figure> more) {
    figures.process.insert(figures.process.end(), more);
  };
  add({
      {"long_waits", "Visitors who have waited over 5 s for the origin, and still do.",
       metrics_.total(&Counters::long_waits)},
      {"failed_total", "Visitors who got a 5xx, or left after a second without an answer.",
       metrics_.total(&Counters::failed)},
      {"saved_seconds_total", "Render time that the cache has spared the origin.",
       metrics_.total(&Counters::saved_microseconds) / 1'000'000},
      {"flights", "Shared fetches, queued or under way.", totals.flights},
      {"memory_limit_bytes", "The value of cache.max_memory.", storage_.store.memory().limit()},
      {"evictions_total", "Entries removed to make room.", totals.evictions},
      {"compressions_total", "Entries that were given gzip and Brotli forms.",
       storage_.compressor.compressed()},
      {"sent_bytes_total", "Body bytes sent to clients.", metrics_.total(&Counters::bytes_sent)},
      {"log_dropped_total", "Access log lines lost to a slow or full disk.", access_log_.dropped_lines()},
      {"snapshot_saves_total", "Times that the snapshot or the disk was brought up to date.", disk.saves},
      {"snapshot_failures_total", "Failures of the snapshot or the disk.", disk.failures},
  });
  if (!config_.disk.path.empty()) {
    add({
        {"disk_up", "1 while the disk tier is in use.", disk.is_up},
        {"disk_entries", "Responses and slices on disk.", disk.entries},
        {"disk_bytes", "Bytes counted against cache.disk.max_size.", disk.bytes},
        {"disk_limit_bytes", "The value of cache.disk.max_size.", disk.limit_bytes},
        {"disk_hits_total", "Entries taken from the disk.", disk.hits},
        {"disk_written_bytes_total", "Bytes of entries written to the disk.", disk.written_bytes},
        {"disk_evictions_total", "Entries removed from the disk to make room.", disk.evictions},
        {"disk_skipped_total", "Reads and writes given up because the disk was slow.", disk.skipped},
        {"disk_failures_total", "Failed writes, damaged entries and losses of the tier.", disk.failures},
    });
  }
  if (fleet_) {
    const fleet::Node::Counts& counts = fleet_->counts;
    add({
        {"fleet_up", "1 while Redis is in use, and 0 while this node goes on alone.", fleet_->is_up()},
        {"fleet_found_total", "Entries taken from the fleet.", counts.found.load()},
        {"fleet_published_total", "Entries given to the fleet.", counts.published.load()},
        {"fleet_waits_total", "Flights that waited for another node's render.", counts.waits.load()},
        {"fleet_fallbacks_total", "Flights that went on without Redis.", counts.fallbacks.load()},
        {"fleet_lost_leases_total", "Renders that outlived their lease.", counts.lost_leases.load()},
    });
  }
  return figures;
}

void Service::record_history() {
  observe::RouteTotals all;
  for (const observe::RouteTotals& route : metrics_.route_totals()) all.add(route);
  int64_t active = 0, queued = 0;
  for (const origin::Admission::Status& status : load_figures().origins) {
    for (const origin::Health::Replica& replica : status.replicas)
      active += static_cast<int64_t>(replica.outstanding);
    queued += static_cast<int64_t>(status.queued);
  }
  history_.add({std::chrono::system_clock::now().time_since_epoch() / 1ms, started_.time_since_epoch() / 1ms,
                observe::sum(all.outcomes), all.from_cache(), metrics_.total(&Counters::failed),
                observe::sum(all.fetches), all.origin_errors, observe::sum(all.origin_time.buckets),
                all.origin_time.microseconds, all.waits.microseconds,
                metrics_.total(&Counters::saved_microseconds), active, queued,
                metrics_.total(&Counters::long_waits), static_cast<int64_t>(storage_.store.memory().used()),
                static_cast<int64_t>(disk_ ? disk_->totals().bytes : 0)});
}

fleet::Host Service::as_fleet_host() {
  const auto describe = [this] {
    admin::Json node{{"host", boost::asio::ip::host_name()}, {"version", HERDLESS_VERSION}};
    if (!addresses_.empty()) node["listen"] = addresses_.front().text();
    for (const admin::Figure& figure : load_figures().process) node[std::string(figure.name)] = figure.value;
    return admin::dump(node);
  };
  const auto answer = [this](std::string_view question, const fleet::Members::Respond& respond) {
    admin_->loop.post([this, text = std::string(question), respond] {
      admin_->loop.spawn(admin::answer_other_node(*this, text, respond));
    });
  };
  return {describe, answer, [this] { return site()->origins; }, surroundings_.resolver, surroundings_.clock};
}

}  // namespace herdless::app
