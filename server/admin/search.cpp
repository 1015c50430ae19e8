#include "admin/search.hpp"

#include "admin/typed_url.hpp"
#include "net/mailbox.hpp"
#include "policy/request/key.hpp"
#include "proxy/warm/refresh.hpp"

namespace herdless::admin {
namespace {

constexpr size_t most_candidates = 40;
constexpr size_t most_copies_listed = 20;
// Keys are spread over the shards by a hash, so this many are a fair sample of the sites.
constexpr size_t pages_sampled_for_sites = 1000;
// The admin thread turns to its other work after it has looked at this many pages.
constexpr size_t pages_between_pauses = 5000;
constexpr Duration search_timeout = 1s;

// Visits the pages in memory that have a usable copy, until about `most` pages have been looked at.
Task<> visit_stored_pages(proxy::Worker& worker, size_t most,
                          const std::function<void(const cache::Page&)>& visit) {
  size_t seen = 0, seen_at_pause = 0;
  const auto is_usable = [now = worker.now()](const cache::EntryPtr& entry) {
    return !entry->freshness.is_worthless(now);
  };
  const std::function<void(cache::Store::PageLock&)> look = [&](cache::Store::PageLock& locked) {
    ++seen;
    const cache::Page* page = locked.page();
    if (page != nullptr && page->key().find(policy::slice_mark) == std::string_view::npos &&
        std::ranges::any_of(page->entries(), is_usable))
      visit(*page);
  };
  for (size_t shard = 0; shard < cache::Store::shard_count && seen < most; ++shard) {
    worker.storage.store.for_each_in_shard(shard, look);
    if (seen < seen_at_pause + pages_between_pauses) continue;
    seen_at_pause = seen;
    co_await net::sleep_for(worker.loop, 0s);
  }
}

// A URL or a path as a person typed it.
struct TypedPage {
  static std::optional<TypedPage> parse(std::string_view text) {
    const size_t slashes = text.find("://");
    const bool has_scheme = slashes != std::string_view::npos && slashes < text.find_first_of("/?");
    const bool has_host = !text.starts_with('/');
    const auto url =
        parse_typed_url(has_scheme ? std::string(text) : concat("http://", has_host ? "" : "any", text));
    return url ? std::optional(TypedPage{*url, has_scheme, has_host}) : std::nullopt;
  }

  http::Url url;
  bool has_scheme;
  bool has_host;
};

struct PageCandidate {
  http::Url url;
  bool is_stored = false;
  bool is_site_in_use = false;
};

std::string site_of_url(const http::Url& url) {
  std::string site;
  policy::append_site(site, url.scheme, url.authority);
  return site;
}

// After a restart no site is known to be in use, and the disk finds a page only by its exact URL. So these
// are the usual ways to spell a site.
void add_spellings(std::vector<std::string>& sites, const std::string& authority,
                   const std::vector<uint16_t>& ports) {
  const std::string other = authority.starts_with("www.") ? authority.substr(4) : "www." + authority;
  for (const std::string& name : {authority, other}) {
    for (const char* scheme : {"https://", "http://"}) {
      sites.push_back(scheme + name);
      if (!http::port_of(name).empty()) continue;
      for (const uint16_t port : ports) sites.push_back(concat(scheme, name, ':', port));
    }
  }
}

// The URL as it was typed comes first, and then the sites in their order.
std::vector<PageCandidate> candidates_for(const TypedPage& typed, const std::vector<std::string>& sites) {
  const std::string path(http::path_of(typed.url.target));
  const std::string other_path = path.ends_with('/') ? path.substr(0, path.size() - 1) : path + '/';
  const std::array targets{typed.url.target, other_path + typed.url.target.substr(path.size())};
  std::vector<PageCandidate> candidates;
  std::set<std::string> keys;
  const auto add = [&](const http::Url& url) {
    if (candidates.size() < most_candidates && keys.insert(policy::fragment_key_of(url)).second)
      candidates.push_back({url});
  };
  if (typed.has_scheme) add(typed.url);
  for (const std::string& site : sites) {
    for (const std::string& target : targets) {
      const std::optional<http::Url> url = http::parse_url(site + target);
      if (url && target.starts_with('/') &&
          (!typed.has_host || policy::is_same_site(url->authority, typed.url.authority)))
        add(*url);
    }
  }
  return candidates;
}

Task<std::vector<PageCandidate>> find_here(Backend& backend, const TypedPage& typed) {
  proxy::Worker& worker = backend.admin_worker();
  net::Mailbox<std::set<std::string>> listed(worker.loop);
  backend.surveyor().inspect([send = listed.sender()](auto& survey, auto&) { send(survey.sites()); });
  const std::set<std::string> in_use = co_await listed.receive();
  std::set<std::string> in_memory;
  const std::function<void(const cache::Page&)> note_site = [&](const cache::Page& page) {
    in_memory.emplace(page.key().substr(0, page.key().size() - policy::target_in(page.key()).size()));
  };
  // A snapshot brings pages into memory before any visitor has shown which sites are in use.
  if (in_use.empty()) co_await visit_stored_pages(worker, pages_sampled_for_sites, note_site);
  std::vector<std::string> sites(in_use.begin(), in_use.end());
  sites.insert(sites.end(), in_memory.begin(), in_memory.end());
  if (typed.has_host) add_spellings(sites, http::lowercase(typed.url.authority), worker.site->ports);

  std::vector<PageCandidate> candidates = candidates_for(typed, sites);
  for (PageCandidate& each : candidates) {
    co_await proxy::load_from_tiers(worker, each.url);
    each.is_stored = !worker.storage.store.entries_of(policy::key_of(each.url, worker.site->routes)).empty();
    each.is_site_in_use = in_use.contains(site_of_url(each.url));
  }
  co_return candidates;
}

Json describe_candidates(const std::vector<PageCandidate>& candidates) {
  Json list = Json::array();
  for (const PageCandidate& each : candidates)
    list.push_back(
        Json{{"url", each.url.text()}, {"stored", each.is_stored}, {"site_in_use", each.is_site_in_use}});
  return list;
}

// An older release answers with a word in place of the list, which adds nothing.
void add_candidates_of_node(std::vector<PageCandidate>& candidates, const std::string& answer) {
  for (const Json& theirs : Json::parse(answer, nullptr, false)) {
    const auto url = theirs.is_object() ? http::parse_url(theirs.value("url", "")) : std::nullopt;
    if (!url) continue;
    const bool is_stored = theirs.value("stored", false), is_in_use = theirs.value("site_in_use", false);
    const std::string key = policy::fragment_key_of(*url);
    const auto known = std::ranges::find(
        candidates, key, [](const PageCandidate& each) { return policy::fragment_key_of(each.url); });
    if (known != candidates.end()) {
      known->is_stored |= is_stored;
      known->is_site_in_use |= is_in_use;
    } else if ((is_stored || is_in_use) && candidates.size() < 2 * most_candidates) {
      candidates.push_back({*url, is_stored, is_in_use});
    }
  }
}

http::Url without_query(const http::Url& url) {
  return {url.scheme, url.authority, std::string(http::path_of(url.target))};
}

// The keys in order, so the one without a query comes first. It keeps one more than is listed, to show that
// there are more.
struct OtherCopies {
  OtherCopies(const http::Url& url, const policy::Routes& routes) {
    for (const std::string& key : policy::keys_of(url, routes)) purged.insert(policy::normal_form(key));
  }

  void add(std::string_view key) {
    if (purged.contains(policy::normal_form(key))) return;
    keys.emplace(key);
    if (keys.size() > most_copies_listed + 1) keys.erase(std::prev(keys.end()));
  }

  std::set<std::string> purged;
  std::set<std::string> keys;
};

Task<> add_copies_here(proxy::Worker& worker, const http::Url& url, OtherCopies& copies) {
  const http::Url plain = without_query(url);
  const std::string wanted = policy::normal_form(policy::fragment_key_of(plain));
  co_await proxy::load_from_tiers(worker, plain);
  const std::function<void(const cache::Page&)> compare = [&](const cache::Page& page) {
    const std::string_view start = http::before(page.key(), '?');
    if (page.has_odd_key ? policy::normal_form(start) == wanted : start == wanted) copies.add(page.key());
  };
  co_await visit_stored_pages(worker, SIZE_MAX, compare);
}

}  // namespace

Task<Response> find_page(Backend& backend, const Json& arguments) {
  const std::string text(http::trim(arguments.value("url", "")));
  const std::optional<TypedPage> typed = TypedPage::parse(text);
  if (!typed) throw BadRequest("`url` must be a URL, or a path");
  std::vector<PageCandidate> candidates = co_await find_here(backend, *typed);
  const std::string question = "find " + text;
  const fleet::Answers others = co_await ask_fleet(backend, question, search_timeout);
  for (const auto& [node, answer] : others.by_node) add_candidates_of_node(candidates, answer);
  // Redis may have a page whose node has gone. Asking it means reading the page, so it is asked last.
  const bool asks_redis =
      backend.fleet() != nullptr && std::ranges::none_of(candidates, &PageCandidate::is_stored);
  for (size_t i = 0; asks_redis && i < candidates.size(); ++i) {
    const bool is_stored = co_await is_in_redis(backend, candidates[i].url);
    candidates[i].is_stored = is_stored;
  }
  Json result{{"candidates", describe_candidates(candidates)}};
  if (!others.is_whole) result["warning"] = "not every node has answered";
  co_return Response::of(result);
}

Task<Json> find_other_copies(Backend& backend, const http::Url& url) {
  proxy::Worker& worker = backend.admin_worker();
  OtherCopies copies(url, worker.site->routes);
  co_await add_copies_here(worker, url, copies);
  const std::string question = "copies " + url.text();
  const fleet::Answers others = co_await ask_fleet(backend, question, search_timeout);
  for (const auto& [node, answer] : others.by_node) {
    for (const Json& key : Json::parse(answer, nullptr, false)) {
      if (key.is_string()) copies.add(key.get<std::string>());
    }
  }
  const http::Url plain = without_query(url);
  const bool is_plain_in_redis = co_await is_in_redis(backend, plain);
  if (is_plain_in_redis) copies.add(policy::fragment_key_of(plain));

  // The disk and Redis find a page by a hash of its key, so they cannot list the queries that they hold.
  const bool may_be_more = copies.keys.size() > most_copies_listed || backend.fleet() != nullptr ||
                           worker.storage.store.backing() != nullptr;
  if (copies.keys.size() > most_copies_listed) copies.keys.erase(std::prev(copies.keys.end()));
  Json result{{"urls", copies.keys}, {"may_be_more", may_be_more}, {"without_query", plain.text()}};
  co_return result;
}

Task<Json> search_for_other_node(Backend& backend, std::string_view verb, std::string_view text) {
  const std::optional<TypedPage> typed = TypedPage::parse(text);
  if (!typed) co_return Json::array();
  if (verb == "find") {
    const std::vector<PageCandidate> candidates = co_await find_here(backend, *typed);
    co_return describe_candidates(candidates);
  }
  OtherCopies copies(typed->url, backend.admin_worker().site->routes);
  co_await add_copies_here(backend.admin_worker(), typed->url, copies);
  co_return Json(copies.keys);
}

}  // namespace herdless::admin
