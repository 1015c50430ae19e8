#include "proxy/warm/sitemap.hpp"

#include <deque>
#include <set>

#include "http/text/hash.hpp"
#include "net/local_exchange.hpp"
#include "policy/request/key.hpp"
#include "proxy/client/visit.hpp"
#include "proxy/deliver/sources.hpp"
#include "proxy/warm/own_requests.hpp"
#include "proxy/warm/sitemap_text.hpp"

namespace herdless::proxy {
namespace {

constexpr size_t max_documents = 1000;
constexpr size_t max_pages = 500'000;
constexpr size_t max_url_size = 16384;  // the protocol allows 2,048 characters

constexpr size_t bytes_per_page = 160;  // besides the URL itself
// A list may always be this large, so that a long sitemap takes a bounded number of readings.
constexpr size_t least_list_size = size_t{256} << 10U;

// Follows a sitemap's redirects and indexes, and collects the pages.
class SitemapWalk {
 public:
  SitemapWalk(const http::Url& start, size_t skip, cache::Transit& transit)
      : site_(start.authority), skip_(skip), most_bytes_(transit.limit() / 4) {
    result.memory = cache::Reservation(transit, "herdless", cache::Purpose::upload);
    add_document(start);
  }

  bool has_stopped() const { return result.next > 0 || position_ > max_pages; }

  // Returns false for a document of another site, one that is known already, or one too many.
  bool add_document(const http::Url& url) {
    if (documents_.size() >= max_documents || !policy::is_same_site(url.authority, site_)) return false;
    const bool is_new = documents_.insert(http::keyed_hash(url.text())).second;
    if (is_new) unread.push_back(url);
    return is_new;
  }

  void add_location(const http::Url& source, std::string_view location, bool is_index) {
    if (has_stopped()) return;
    const std::string escaped = http::escape_as_a_browser_would(location);
    const auto url = escaped.starts_with('/') ? http::resolve(source, escaped) : http::parse_url(escaped);
    if (!url || !policy::is_same_site(url->authority, site_) || escaped.size() > max_url_size) {
      result.foreign += position_ > skip_ || skip_ == 0 ? 1 : 0;
    } else if (is_index) {
      if (!add_document(*url) && documents_.size() >= max_documents)
        note_error(source, concat("more than ", max_documents, " sitemaps"));
    } else if (++position_ > max_pages) {
      note_error(source, concat("more than ", max_pages, " pages"));
    } else if (position_ > skip_ && pages_.insert(http::keyed_hash(url->text())).second) {
      // This page is kept even if it does not fit, so that every reading makes progress.
      if (!reserve_for(result.pages.emplace_back(url->text()))) result.next = position_;
    }
  }

  void note_error(const http::Url& url, std::string_view error) {
    if (result.error.empty() && !error.empty()) result.error = concat(url.text(), ": ", error);
  }

  std::deque<http::Url> unread;
  Sitemap result;

 private:
  bool reserve_for(std::string_view url) {
    const size_t bytes = result.memory.bytes() + url.size() + bytes_per_page;
    const bool fits = bytes <= least_list_size || (bytes <= most_bytes_ && result.memory.try_resize(bytes));
    result.memory.resize(bytes);
    return fits;
  }

  std::string site_;
  size_t skip_;
  size_t most_bytes_;
  size_t position_ = 0;         // how many pages have been listed so far
  std::set<size_t> documents_;  // both hold hashes of URLs
  std::set<size_t> pages_;
};

// Gives the response's body to the parser as it arrives, and breaks off once no more is wanted.
class SitemapExchange final : public net::LocalExchange {
 public:
  SitemapExchange(Worker& worker, const http::Url& url, SitemapWalk& walk)
      : LocalExchange(own_request(worker, url), own_peer(url)),
        parser([&](std::string_view location, bool is_index) { walk.add_location(url, location, is_index); }),
        walk_(walk) {}

  SitemapParser parser;

 private:
  Task<net::Fault> send(http::Bytes bytes, bool last) override {
    parser.add(bytes.text(), last);
    co_return parser.error.empty() && !walk_.has_stopped() ? net::Fault::none : net::Fault::body_too_large;
  }

  const SitemapWalk& walk_;
};

// Returns the error, or an empty string.
Task<std::string> read_document(Worker& worker, const http::Url& url, SitemapWalk& walk) {
  using net::Fault;
  SitemapExchange client(worker, url, walk);
  Visit visit(worker, client);
  Fetch fetch(worker, visit.site, visit.request, observe::FetchKind::background);
  Fetch::Requester background;
  Fault fault = co_await fetch.ask(visit.request, background);

  if (fault != Fault::none) co_return concat("the origin: ", fetch.report(fault).text);
  const http::ResponseHead& head = fetch.arrival().head;
  if (http::is_redirect(head.status) && !head.fields.value("Location").empty()) {
    const auto next = http::resolve(url, head.fields.value("Location"));
    co_return next&& walk.add_document(*next) ? "" : "it redirects to another site, or in a circle";
  }
  if (head.status != 200) co_return concat("the origin answered ", head.status);
  OriginBody body(fetch, fetch.deadline());
  Task<Fault> reading = visit.respond(head, fetch.arrival().length, body);
  fault = co_await reading;
  if (fault == Fault::none || fault == Fault::body_too_large) co_return client.parser.error;
  co_return concat("the origin: ", net::explain_origin_fault(fault).text);
}

}  // namespace

Task<Sitemap> read_sitemap(Worker& worker, http::Url url, size_t skip) {
  SitemapWalk walk(url, skip, worker.storage.store.memory().transit());
  for (; !walk.unread.empty() && !walk.has_stopped(); walk.unread.pop_front()) {
    const std::string error = co_await read_document(worker, walk.unread.front(), walk);
    walk.note_error(walk.unread.front(), error);
  }
  if (walk.result.pages.empty() && skip == 0)
    walk.note_error(url, walk.result.foreign > 0 ? "it lists no page of its own site" : "it lists no page");
  co_return std::move(walk.result);
}

}  // namespace herdless::proxy
