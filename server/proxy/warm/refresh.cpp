#include "proxy/warm/refresh.hpp"

#include "cache/flight/lookup.hpp"
#include "policy/forwarding.hpp"
#include "policy/key.hpp"
#include "proxy/flight/run.hpp"

namespace herdless::proxy {
namespace {

std::vector<cache::EntryPtr> stored_variants(Worker& worker, const http::Url& url) {
  return worker.storage.store.entries_of(policy::key_of(url, worker.site->routes));
}

Task<cache::Progress> await_end(Worker& worker, cache::Reader& reader) {
  net::Event changed(worker.loop);
  reader.on_change(changed.notifier());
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

Task<> refresh_variant(Worker& worker, const http::RequestHead& head, std::string_view scheme, bool on_demand,
                       Refreshed& result) {
  const std::shared_ptr<const Site> site = worker.site;
  policy::Request request = policy::classify(head, {scheme}, site->routes);
  request.site = site;
  if (request.bypass) {
    result.cause = request.bypass;
    co_return;
  }
  constexpr int max_tries = 3;
  const auto handover = std::make_shared<Handover>();
  cache::Progress progress;
  // A purge may beat the flight, and most often it is the one that came just before this refresh.
  for (int tries = 0; tries < max_tries && !progress.cause && !progress.stored; ++tries) {
    cache::Lookup lookup = cache::join_or_start_refresh(worker.storage.store, request, on_demand);
    if (lookup.fill) start_flight(worker, site, std::move(*lookup.fill), handover);
    progress = co_await await_end(worker, *lookup.reader);
  }
  if (!progress.cause && !progress.stored) progress.cause = policy::Reason::purged;
  ++result.fetched;
  result.status = progress.status;
  if (progress.opening && progress.status == 0) result.status = progress.opening->answer.status;
  if (handover->fetch) result.status = handover->fetch->arrival().head.status;
  if (progress.cause) result.cause = progress.cause;
}

}  // namespace

http::RequestHead own_request(const http::Url& url) {
  http::RequestHead head{"GET", url.target, 11, {}};
  head.fields.add("Host", url.authority);
  head.fields.add("User-Agent", "herdless/" HERDLESS_VERSION);
  head.fields.add("Accept", "*/*");
  policy::apply_forwarding(head.fields, {"127.0.0.1", url.scheme == "https", false});
  return head;
}

Task<Refreshed> refresh(Worker& worker, http::Url url, Schedule schedule) {
  url = *http::parse_url(policy::key_of(url, worker.site->routes));
  std::vector<http::RequestHead> heads;
  {
    const std::vector<cache::EntryPtr> stored = stored_variants(worker, url);
    if (stored.empty()) heads.push_back(own_request(url));
    for (const cache::EntryPtr& entry : stored) {
      if (schedule && schedule(entry->freshness) > worker.now()) continue;
      policy::replay_variant(entry->answer().variant(), heads.emplace_back(own_request(url)).fields);
    }
  }
  Refreshed result;
  for (const http::RequestHead& head : heads)
    co_await refresh_variant(worker, head, url.scheme, !schedule, result);
  co_return result;
}

std::optional<Time> next_due(Worker& worker, const http::Url& url, const Schedule& schedule) {
  std::optional<Time> earliest;
  for (const cache::EntryPtr& entry : stored_variants(worker, url)) {
    earliest = std::min(earliest.value_or(Time::max()), schedule(entry->freshness));
  }
  return earliest;
}

}  // namespace herdless::proxy
