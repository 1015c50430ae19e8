#include "proxy/warm/refresh.hpp"

#include "cache/flight/lookup.hpp"
#include "net/local_exchange.hpp"
#include "policy/request/key.hpp"
#include "proxy/client/wait.hpp"
#include "proxy/deliver/sliced_body.hpp"
#include "proxy/fetch/run.hpp"
#include "proxy/warm/own_requests.hpp"

namespace herdless::proxy {
namespace {

// The stored variants of a URL. The URL means a page, unless it is stored as a fragment under a query that a
// page's key would drop.
struct Stored {
  Stored(Worker& worker, const http::Url& url) {
    for (const std::string& each : policy::keys_of(url, worker.site->routes)) {
      std::vector<cache::EntryPtr> found = worker.storage.store.entries_of(each);
      if (!key.empty() && found.empty()) break;
      is_fragment = !std::exchange(key, each).empty();
      variants = std::move(found);
    }
  }

  std::string key;
  bool is_fragment = false;
  std::vector<cache::EntryPtr> variants;
};

Task<cache::Progress> await_end(Worker& worker, cache::Reader& reader) {
  net::Event changed(worker.loop);
  reader.on_change(worker.post, changed.notifier());
  cache::Progress progress = reader.progress();
  while (!has_ended(progress.step) && !progress.cause) {
    const net::Wake wake = co_await changed.wait(net::never);
    progress = reader.progress();
    if (wake == net::Wake::ready) continue;
    progress.cause = policy::Reason::origin_error;
    break;
  }
  co_return progress;
}

Task<> refresh_variant(Worker& worker, const http::Url& url, http::RequestHead head, bool is_fragment,
                       bool on_demand, Refreshed& result) {
  head.method = "HEAD";  // the flight still fetches the whole page
  net::LocalExchange client(std::move(head), own_peer(url));
  Visit visit(worker, client, is_fragment);
  if (visit.request.bypass) {
    result.cause = visit.request.bypass;
    co_return;
  }
  constexpr int max_tries = 3;
  cache::Progress progress;
  // A purge may overtake the flight. Most often it is the purge that came just before this refresh.
  for (int tries = 0; tries < max_tries && !progress.cause && !progress.stored; ++tries) {
    cache::Lookup lookup = cache::join_or_start_refresh(worker.storage.store, visit.request, on_demand);
    const auto handover = lookup.fill ? std::make_shared<Handover>() : nullptr;
    if (lookup.fill) start_flight(worker, visit.site, std::move(*lookup.fill), handover);
    progress = co_await await_end(worker, *lookup.reader);
    lookup.entry.reset();
    client.head.reset();
    cache::Hint hint;
    co_await wait_for_flight(visit, lookup, handover.get(), hint, net::never);
  }
  if (!progress.cause && !progress.stored) progress.cause = policy::Reason::purged;
  if (progress.stored && progress.stored->answer().is_outline) {
    SlicedBody slices(visit, progress.stored->answer(), cache::Outline::in(progress.stored->body()));
    const bool is_whole = co_await slices.fetch_all();
    if (!is_whole) progress.cause = policy::Reason::too_large;
  }
  ++result.fetched;
  result.status = client.head ? client.head->status : progress.opening ? progress.opening->answer.status : 0;
  // A stale copy has hidden the failure from this request, as it would from a visitor.
  if (visit.report.outcome == policy::Outcome::stale_error)
    result.status = visit.report.origin_status != 0 ? visit.report.origin_status : progress.status;
  if (progress.cause) result.cause = progress.cause;
  // No visitor has the address that we ask with.
  if (progress.stored && progress.stored->answer().is_for_one_address())
    result.cause = policy::Reason::shows_address;
}

void drop_copy(cache::Store& store, const std::string& key, const cache::EntryPtr& copy) {
  cache::Store::PageLock(store, key).edit().replace_entries([&](const cache::EntryPtr& entry) {
    return entry == copy ? nullptr : entry;
  });
}

}  // namespace

Task<> load_from_tiers(Worker& worker, http::Url url) {
  const std::shared_ptr<const policy::Route> route(worker.site, &worker.site->routes.find(url));
  const std::vector<std::string> keys = policy::keys_of(url, worker.site->routes);
  for (const std::string& key : keys) co_await worker.storage.tiers.read_all(worker.loop, key, route);
}

Task<Refreshed> refresh(Worker& worker, http::Url url, Schedule schedule, Purpose purpose) {
  co_await load_from_tiers(worker, url);
  Stored stored(worker, url);
  url = *http::parse_url(stored.key);
  const bool on_demand = purpose == Purpose::change;
  // Each request comes with the copy that it is to replace.
  std::vector<std::pair<http::RequestHead, cache::EntryPtr>> requests;
  std::vector<cache::EntryPtr> out_of_reach;
  bool has_reachable_copy = false;
  for (const cache::EntryPtr& entry : std::exchange(stored.variants, {})) {
    std::optional<http::RequestHead> head = request_for_copy(worker, url, entry->answer(), on_demand);
    has_reachable_copy |= head.has_value();
    if (schedule && schedule(entry->freshness) > worker.now()) continue;
    head ? void(requests.emplace_back(std::move(*head), entry)) : out_of_reach.push_back(entry);
  }
  if (!has_reachable_copy) requests.emplace_back(own_request(worker, url), nullptr);

  Refreshed result;
  for (auto& request : requests) {
    const Refreshed earlier = result;
    result.cause = {};
    co_await refresh_variant(worker, url, std::move(request.first), stored.is_fragment, !schedule, result);
    // If the render was stored as another variant, the old copy would still be served, and be due again at
    // once.
    if (!result.cause && request.second) drop_copy(worker.storage.store, stored.key, request.second);
    // The result is that of the variant that fared worst.
    if (earlier.has_failed() || (earlier.cause && !result.cause)) {
      result.cause = earlier.cause;
      result.status = earlier.status;
    }
  }
  // While the origin fails, an old copy is better than none. Otherwise copies that we cannot refresh are
  // removed.
  if (on_demand && !result.has_failed()) {
    for (const cache::EntryPtr& entry : out_of_reach) drop_copy(worker.storage.store, stored.key, entry);
  }
  if (result.cause) co_return result;
  // We need a first copy to know whether the page varies by network or by headers.
  const std::vector<cache::EntryPtr> copies = worker.storage.store.entries_of(stored.key);
  std::optional<http::RequestHead> usual = request_for_usual_visitor(worker, url, copies);
  if (usual) co_await refresh_variant(worker, url, std::move(*usual), stored.is_fragment, false, result);
  co_return result;
}

std::optional<Time> next_due(Worker& worker, const http::Url& url, const Schedule& schedule,
                             Purpose purpose) {
  std::optional<Time> earliest;
  for (const Stored stored(worker, url); const cache::EntryPtr& entry : stored.variants) {
    if (purpose == Purpose::change || request_for_copy(worker, url, entry->answer(), false))
      earliest = std::min(earliest.value_or(Time::max()), schedule(entry->freshness));
  }
  return earliest;
}

}  // namespace herdless::proxy
