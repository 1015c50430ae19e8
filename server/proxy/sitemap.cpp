#include "proxy/sitemap.hpp"

#include <zlib.h>

#include <deque>
#include <pugixml.hpp>
#include <set>

#include "policy/key.hpp"
#include "proxy/fetch.hpp"
#include "proxy/refresh.hpp"

namespace herdless::proxy {
namespace {

constexpr size_t max_document_size = size_t{50} << 20U;  // as in the sitemaps.org protocol
constexpr size_t max_documents = 1000;
constexpr size_t max_pages = 500'000;

struct Document {
  std::string text;
  std::string redirect;
  std::string error;
};

Task<Document> download(Worker& worker, const http::Url& url) {
  using net::Fault;
  const std::shared_ptr<const Site> site = worker.site;
  Fetch fetch(worker, site, site->routes.find(url.authority, http::path_of(url.target)),
              observe::FetchKind::background);
  fetch.call().prepare(own_request(url));
  Fault fault = co_await fetch.queue(origin::Lane::fill);
  if (fault == Fault::none) fault = co_await fetch.start();
  for (bool interim = true; fault == Fault::none && interim; interim = fetch.head_is_interim())
    fault = co_await fetch.read_head();

  Document document;
  const http::ResponseHead& head = fetch.arrival().head;
  if (fault == Fault::none && head.status != 200) {
    if (http::is_redirect(head.status)) document.redirect = head.fields.value("Location");
    if (document.redirect.empty()) document.error = concat("the origin answered ", head.status);
    co_return document;
  }
  for (net::BodyPiece piece;
       fault == Fault::none && !piece.last && document.text.size() <= max_document_size;) {
    piece = co_await fetch.call().read_body(fetch.call().settings().response_timeout, fetch.deadline());
    document.text.append(piece.data);
    fault = piece.fault;
  }
  if (fault != Fault::none) document.error = concat("the origin: ", fetch.report(fault).text);
  co_return document;
}

// Stops a little past the size limit.
std::string gunzip(std::string& packed) {
  z_stream stream{};
  std::string text;
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) return text;
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  for (int code = Z_OK; code == Z_OK && text.size() <= max_document_size;) {
    text.resize(stream.total_out + 65536);
    stream.next_out = reinterpret_cast<Bytef*>(&text[stream.total_out]);
    stream.avail_out = 65536;
    code = inflate(&stream, Z_NO_FLUSH);
  }
  text.resize(stream.total_out);
  inflateEnd(&stream);
  return text;
}

std::string_view local_name(const pugi::xml_node& node) {
  const std::string_view name = node.name();
  return name.substr(name.find(':') + 1);
}

class SitemapWalk {
 public:
  explicit SitemapWalk(const http::Url& start) : site_(start.authority) { add_document(start); }

  std::deque<http::Url> unread;
  Sitemap result;

  void take(const http::Url& url, Document& document) {
    if (document.text.starts_with("\x1f\x8b")) document.text = gunzip(document.text);
    if (document.text.size() > max_document_size) document.error = "larger than 50 MiB";
    if (!document.redirect.empty()) {
      const auto next = http::resolve(url, document.redirect);
      const bool followed = next && policy::is_same_site(next->authority, site_) && add_document(*next);
      if (!followed) document.error = "it redirects to another site, or in a circle";
    } else if (document.error.empty()) {
      document.error = take_xml(document.text);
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

  std::string take_xml(std::string& text) {
    pugi::xml_document xml;
    const auto parsed =
        xml.load_buffer_inplace(text.data(), text.size(), pugi::parse_default | pugi::parse_trim_pcdata);
    if (!parsed) return concat("not XML: ", parsed.description());
    const std::string_view kind = local_name(xml.document_element());
    if (kind != "urlset" && kind != "sitemapindex") return "neither a urlset nor a sitemapindex";
    for (const pugi::xml_node& item : xml.document_element().children()) {
      const pugi::xml_node location =
          item.find_child([](const pugi::xml_node& node) { return local_name(node) == "loc"; });
      if (!location) continue;
      auto url = http::parse_url(http::escape_as_a_browser_would(location.text().get()));
      if (!url || !policy::is_same_site(url->authority, site_)) {
        ++result.foreign;
      } else if (kind == "sitemapindex") {
        if (!add_document(*url) && documents_.size() >= max_documents)
          return concat("more than ", max_documents, " sitemaps");
      } else if (pages_.size() >= max_pages) {
        unread.clear();
        return concat("more than ", max_pages, " pages");
      } else if (pages_.insert(url->text()).second) {
        result.pages.push_back(std::move(*url));
      }
    }
    return "";
  }

  std::string site_;
  std::set<std::string> documents_;
  std::set<std::string> pages_;
};

}  // namespace

Task<Sitemap> read_sitemap(Worker& worker, http::Url url) {
  SitemapWalk walk(url);
  while (!walk.unread.empty()) {
    url = std::move(walk.unread.front());
    walk.unread.pop_front();
    Document document = co_await download(worker, url);
    walk.take(url, document);
  }
  co_return std::move(walk.result);
}

}  // namespace herdless::proxy
