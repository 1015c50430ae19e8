#include "admin/pages.hpp"

#include "policy/key.hpp"

namespace herdless::admin {
namespace {

constexpr Duration patience_for_entries = 1s;

Json variants_here(proxy::Worker& worker, const http::Url& url) {
  const Time now = worker.now();
  Json variants = Json::array();
  for (const std::string& key : policy::keys_of(url, worker.site->routes)) {
    for (const cache::EntryPtr& entry : worker.storage.store.entries_of(key)) {
      Json encoded = Json::object();
      const cache::Entry::Forms* forms = entry->forms();
      for (size_t i = 0; forms != nullptr && i < forms->size(); ++i) {
        if (const cache::BodyPtr& body = (*forms)[i].body) encoded[http::codings[i]] = body->size();
      }
      variants.push_back({{"status", entry->answer().status},
                          {"bytes", entry->body().size},
                          {"encoded_bytes", encoded},
                          {"vary", entry->answer().vary},
                          {"tags", entry->answer().tags},
                          {"age_seconds", to_seconds(entry->freshness.age(now))},
                          {"ttl_seconds", to_seconds(entry->freshness.time_left(now))},
                          {"delta_seconds", to_seconds(entry->freshness.delta)}});
    }
  }
  return variants;
}

Task<fleet::Answers> ask_fleet(Backend& backend, std::string question, Duration patience) {
  fleet::Answers answers{{}, true};
  if (fleet::Node* node = backend.fleet())
    answers = co_await node->ask_others(backend.admin_worker().loop, std::move(question), patience);
  co_return answers;
}

}  // namespace

Task<Json> describe_page(Backend& backend, http::Url url) {
  const std::string question = "entry " + url.text();
  const fleet::Answers others = co_await ask_fleet(backend, question, patience_for_entries);
  proxy::Worker& worker = backend.admin_worker();
  const policy::Route& route = worker.site->routes.find(url);
  Json page = Json::object();
  page["key"] = policy::key_of(url, route);
  page["route"] = route.name;
  Json& variants = page["variants"] = variants_here(worker, url);
  for (Json& own : variants) {
    if (backend.fleet() != nullptr) own["node"] = backend.fleet()->id();
  }
  for (const auto& [node, text] : others.by_node) {
    for (Json& variant : Json::parse(text, nullptr, false)) {
      if (variant.is_object()) variant["node"] = node, variants.push_back(std::move(variant));
    }
  }
  if (!others.is_whole) page["warning"] = "not every node has answered";
  co_return page;
}

// The others' copies are purged softly first, so that none of them takes an old one from Redis. They then
// take this node's render, and make the variants that only they have.
Task<RefreshedEverywhere> refresh_page(Backend& backend, http::Url url) {
  proxy::Worker& worker = backend.admin_worker();
  std::string question = "entry " + url.text();
  const fleet::Answers holders = co_await ask_fleet(backend, question, patience_for_entries);
  const bool is_elsewhere = !holders.is_whole || std::ranges::any_of(holders.by_node, [](const auto& answer) {
    return !answer.second.starts_with("[]");
  });
  const std::vector<std::string> keys = policy::keys_of(url, worker.site->routes);
  for (size_t i = 0; is_elsewhere && i < keys.size(); ++i) {
    const cache::Purge order{cache::Purge::Scope::url, keys[i], true};
    co_await backend.purge(order);
  }
  RefreshedEverywhere refreshed;
  refreshed.result = co_await proxy::refresh(worker, url);
  if (!is_elsewhere || refreshed.result.cause) co_return refreshed;
  question = "refresh " + url.text();
  const Duration patience =
      holders.is_whole ? worker.site->routes.find(url).wait_timeout : patience_for_entries;
  const fleet::Answers others = co_await ask_fleet(backend, question, patience);
  refreshed.is_whole = others.is_whole && std::ranges::all_of(others.by_node, [](const auto& answer) {
                         return answer.second == "done";
                       });
  co_return refreshed;
}

Task<> answer_other_node(Backend& backend, std::string question, fleet::Members::Respond respond) {
  std::string_view text = question;
  const std::string_view verb = http::take_until(text, ' ');
  const std::optional<http::Url> url = http::parse_url(text);
  if (!url || (verb != "entry" && verb != "refresh")) co_return respond("unknown");
  proxy::Worker& worker = backend.admin_worker();
  if (verb == "entry") co_return respond(dump(variants_here(worker, *url)));
  const proxy::Schedule once_expired = [](const policy::Freshness& times) { return times.expires_at; };
  proxy::Refreshed refreshed;
  if (proxy::next_due(worker, *url, once_expired))
    refreshed = co_await proxy::refresh(worker, *url, once_expired);
  respond(refreshed.cause ? "failed" : "done");
}

}  // namespace herdless::admin
