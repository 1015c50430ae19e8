#include "proxy/warm/sitemap.hpp"

#include <deque>
#include <set>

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

struct Document {
  std::string text;
  std::string redirect;
  std::string error;
};

Task<Document> download(Worker& worker, const http::Url& url) {
  using net::Fault;
  net::LocalExchange client(own_request(worker, url), own_peer(url));
  Visit visit(worker, client);
  Fetch fetch(worker, visit.site, visit.request, observe::FetchKind::background);
  fetch.prepare(client.incoming().head);
  Fault fault = co_await fetch.queue(origin::Lane::fill);
  if (fault == Fault::none) fault = co_await fetch.start();
  while (fault == Fault::none && !fetch.has_head()) fault = co_await fetch.read_head();

  Document document;
  const http::ResponseHead& head = fetch.arrival().head;
  if (fault != Fault::none) {
    document.error = concat("the origin: ", fetch.report(fault).text);
  } else if (head.status != 200) {
    if (http::is_redirect(head.status)) document.redirect = head.fields.value("Location");
    if (document.redirect.empty()) document.error = concat("the origin answered ", head.status);
  } else {
    client.max_body = max_sitemap_size;
    OriginBody body(fetch, fetch.deadline());
    Task<Fault> reading = visit.respond(head, fetch.arrival().length, body);
    fault = co_await reading;
    document.text = std::move(client.body);
    // The parser refuses one that is too large.
    if (fault != Fault::none && fault != Fault::body_too_large)
      document.error = concat("the origin: ", net::explain_origin_fault(fault).text);
  }
  co_return document;
}

class SitemapWalk {
 public:
  explicit SitemapWalk(const http::Url& start) : site_(start.authority) { add_document(start); }

  std::deque<http::Url> unread;
  Sitemap result;

  void take(const http::Url& url, Document& document) {
    if (!document.redirect.empty()) {
      const auto next = http::resolve(url, document.redirect);
      const bool followed = next && policy::is_same_site(next->authority, site_) && add_document(*next);
      if (!followed) document.error = "it redirects to another site, or in a circle";
    } else if (document.error.empty()) {
      document.error = take_listing(url, parse_sitemap(std::move(document.text)));
    }
    if (result.error.empty() && !document.error.empty())
      result.error = concat(url.text(), ": ", document.error);
  }

 private:
  bool add_document(const http::Url& url) {
    if (documents_.size() >= max_documents || !documents_.insert(url.text()).second) return false;
    unread.push_back(url);
    return true;
  }

  std::string take_listing(const http::Url& source, const Listing& listing) {
    for (const std::string& location : listing.locations) {
      const std::string escaped = http::escape_as_a_browser_would(location);
      auto url = escaped.starts_with('/') ? http::resolve(source, escaped) : http::parse_url(escaped);
      if (!url || !policy::is_same_site(url->authority, site_)) {
        ++result.foreign;
      } else if (listing.is_index) {
        if (!add_document(*url) && documents_.size() >= max_documents)
          return concat("more than ", max_documents, " sitemaps");
      } else if (pages_.size() >= max_pages) {
        unread.clear();
        return concat("more than ", max_pages, " pages");
      } else if (pages_.insert(url->text()).second) {
        result.pages.push_back(std::move(*url));
      }
    }
    return listing.error;
  }

  std::string site_;
  std::set<std::string> documents_;
  std::set<std::string> pages_;
};

}  // namespace

Task<Sitemap> read_sitemap(Worker& worker, http::Url url) {
  const std::string start = url.text();
  SitemapWalk walk(url);
  while (!walk.unread.empty()) {
    url = std::move(walk.unread.front());
    walk.unread.pop_front();
    Document document = co_await download(worker, url);
    walk.take(url, document);
  }
  if (walk.result.pages.empty() && walk.result.error.empty())
    walk.result.error =
        concat(start, ": it lists no page", walk.result.foreign > 0 ? " of its own site" : "");
  co_return std::move(walk.result);
}

}  // namespace herdless::proxy
