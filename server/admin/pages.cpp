#include "admin/endpoints.hpp"

#include "admin/reasons.hpp"
#include "admin/search.hpp"
#include "cache/object/outline.hpp"
#include "policy/request/key.hpp"
#include "policy/sharing/sharing.hpp"
#include "proxy/warm/refresh.hpp"
#include "tier/fleet/shared_page.hpp"

namespace herdless::admin {
namespace {

constexpr Duration entry_timeout = 1s;

Json describe_variant(const cache::Answer& answer, const policy::Freshness& times, size_t bytes, Time now) {
  return {{"status", answer.status},
          {"bytes", bytes},
          {"encoded_bytes", Json::object()},
          {"vary", policy::audience::header_names_in(answer.vary)},
          {"implicit_vary", policy::audience::added_names_in(answer.vary)},
          {"tags", answer.tags},
          {"age_seconds", to_seconds(times.age(now))},
          {"ttl_seconds", to_seconds(times.time_left(now))},
          {"delta_seconds", to_seconds(times.delta)}};
}

Json variants_here(proxy::Worker& worker, const http::Url& url) {
  Json variants = Json::array();
  for (const std::string& key : policy::keys_of(url, worker.site->routes)) {
    for (const cache::EntryPtr& entry : worker.storage.store.entries_of(key)) {
      const bool is_sliced = entry->answer().is_outline;
      const size_t bytes = is_sliced ? cache::Outline::in(entry->body()).length : entry->body().size;
      Json& own =
          variants.emplace_back(describe_variant(entry->answer(), entry->freshness, bytes, worker.now()));
      if (is_sliced) own["sliced"] = true;
      const cache::Entry::Forms* forms = entry->forms();
      for (size_t i = 0; forms != nullptr && i < forms->size(); ++i) {
        if (const cache::BodyPtr& body = (*forms)[i].body)
          own["encoded_bytes"][http::codings[i]] = body->size();
      }
    }
  }
  return variants;
}

Task<> add_variants_in_redis(Backend& backend, const http::Url& url, Json& variants) {
  if (backend.fleet() == nullptr) co_return;
  proxy::Worker& worker = backend.admin_worker();
  const tier::Caller caller{worker.loop, worker.now, worker.random};
  const std::function<void(const cache::Record&)> add = [&](const cache::Record& record) {
    variants.emplace_back(describe_variant(record.answer, record.freshness, record.body.size(),
                                           worker.now()))["node"] = "redis";
  };
  Task<> visiting =
      fleet::visit_shared_variants(*backend.fleet(), caller, policy::key_of(url, worker.site->routes),
                                   worker.storage.store.settings().max_object, add);
  co_await visiting;
}

bool is_being_rendered(proxy::Worker& worker, const http::Url& url) {
  const std::string key = policy::key_of(url, worker.site->routes);
  const cache::Store::PageLock locked(worker.storage.store, key);
  return locked.page() != nullptr && locked.page()->flight_count() > 0;
}

}  // namespace

Task<fleet::Answers> ask_fleet(Backend& backend, std::string question, Duration timeout) {
  fleet::Answers answers{{}, true};
  if (fleet::Node* node = backend.fleet())
    answers = co_await node->ask_others(backend.admin_worker().loop, std::move(question), timeout);
  co_return answers;
}

Task<bool> is_in_redis(Backend& backend, const http::Url& url) {
  Json variants = Json::array();
  co_await add_variants_in_redis(backend, url, variants);
  co_return !variants.empty();
}

Task<Response> describe_page(Backend& backend, const Json& arguments) {
  const http::Url url = url_argument(arguments);
  const std::string question = "entry " + url.text();
  const fleet::Answers others = co_await ask_fleet(backend, question, entry_timeout);
  proxy::Worker& worker = backend.admin_worker();
  co_await proxy::load_from_tiers(worker, url);
  const policy::Route& route = worker.site->routes.find(url);
  Json page{{"key", policy::key_of(url, route)}, {"route", route.name}};
  Json& variants = page["variants"] = variants_here(worker, url);
  for (Json& own : variants) {
    if (backend.fleet() != nullptr) own["node"] = backend.fleet()->id();
  }
  for (const auto& [node, text] : others.by_node) {
    for (Json& variant : Json::parse(text, nullptr, false)) {
      if (variant.is_object()) variant["node"] = node, variants.push_back(std::move(variant));
    }
  }
  if (variants.empty()) co_await add_variants_in_redis(backend, url, variants);
  if (!others.is_whole) page["warning"] = "not every node has answered";
  co_return Response::of(page, variants.empty() ? 404 : 200);
}

// The other nodes' copies are soft-purged first, so that none of them takes an old copy from Redis. They then
// take this node's render, and fetch the variants that only they have.
Task<Response> refresh_page(Backend& backend, const Json& arguments) {
  allow_only(arguments, {"url"});
  const http::Url url = url_argument(arguments);
  proxy::Worker& worker = backend.admin_worker();
  std::string question = "holds " + url.text();
  const fleet::Answers holders = co_await ask_fleet(backend, question, entry_timeout);
  co_await proxy::load_from_tiers(worker, url);
  Json shared = Json::array();
  co_await add_variants_in_redis(backend, url, shared);
  // A node that is stopped cannot say what its disk holds.
  const bool may_be_on_a_disk = backend.fleet() != nullptr && worker.storage.store.backing() != nullptr;
  const bool is_elsewhere =
      may_be_on_a_disk || !holders.is_whole || shared.size() > variants_here(worker, url).size() ||
      std::ranges::any_of(holders.by_node, [](const auto& answer) { return answer.second != "no"; });
  const std::vector<std::string> keys = policy::keys_of(url, worker.site->routes);
  for (size_t i = 0, expired = 0; is_elsewhere && i < keys.size(); ++i) {
    const cache::Purge order{cache::Purge::Scope::url, keys[i], true};
    co_await purge_everywhere(worker, order, expired);
  }
  const proxy::Refreshed refreshed = co_await proxy::refresh(worker, url);
  Json result{{"url", url.text()}, {"stored", !refreshed.cause}, {"variants", refreshed.fetched}};
  if (refreshed.status != 0) result["status"] = refreshed.status;
  if (refreshed.cause) {
    result["reason"] = name_of(refreshed.cause.reason);
    result["explanation"] = explain_cause(refreshed.cause);
  }
  if (!is_elsewhere || refreshed.has_failed())
    co_return Response::of(result, refreshed.cause && policy::is_failure(refreshed.status) ? 502 : 200);

  question = "refresh " + url.text();
  const Duration timeout = holders.is_whole ? worker.site->routes.find(url).wait_timeout : entry_timeout;
  const fleet::Answers others = co_await ask_fleet(backend, question, timeout);
  const auto is_done = [](const auto& answer) { return answer.second == "done"; };
  if (others.is_whole && std::ranges::all_of(others.by_node, is_done)) co_return Response::of(result);
  result["warning"] = "another node may serve the old page until it has refreshed it";
  co_return Response::of(result, 202);
}

Task<> answer_other_node(Backend& backend, std::string question, fleet::Members::Respond respond) {
  std::string_view text = question;
  const std::string_view verb = http::take_until(text, ' ');
  if (verb == "find" || verb == "copies") {
    const Json found = co_await search_for_other_node(backend, verb, text);
    co_return respond(dump(found));
  }
  const std::optional<http::Url> url = http::parse_url(text);
  if (!url) co_return respond("unknown");
  proxy::Worker& worker = backend.admin_worker();
  co_await proxy::load_from_tiers(worker, *url);
  if (verb == "entry") co_return respond(dump(variants_here(worker, *url)));
  if (verb == "holds")
    co_return respond(is_being_rendered(worker, *url) || !variants_here(worker, *url).empty() ? "yes" : "no");
  if (verb != "refresh") co_return respond("unknown");
  const proxy::Schedule once_expired = [](const policy::Freshness& times) { return times.expires_at; };
  proxy::Refreshed refreshed;
  // A render that was under way is stored as stale, and needs another.
  for (int round = 0; round < 2 && !refreshed.cause; ++round) {
    if (is_being_rendered(worker, *url) ||
        proxy::next_due(worker, *url, once_expired).value_or(Time::max()) <= worker.now())
      refreshed = co_await proxy::refresh(worker, *url, once_expired);
  }
  respond(refreshed.has_failed() ? "failed" : "done");
}

}  // namespace herdless::admin
