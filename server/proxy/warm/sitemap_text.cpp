#include "proxy/warm/sitemap_text.hpp"

#include <pugixml.hpp>

#include "cache/compress/gunzip.hpp"
#include "http/text/text.hpp"

namespace herdless::proxy {
namespace {

std::string_view without_padding(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string_view local_name(const pugi::xml_node& node) {
  const std::string_view name = node.name();
  return name.substr(name.find(':') + 1);
}

// Of a sitemap's `url`, an RSS `item` or an Atom `entry`.
std::string location_in(const pugi::xml_node& item) {
  for (const pugi::xml_node& child : item.children()) {
    if (local_name(child) != "loc" && local_name(child) != "link") continue;
    if (std::string_view(child.attribute("rel").as_string("alternate")) != "alternate") continue;
    // A sitemap's other links are the page's translations.
    if (local_name(child) == "link" && local_name(item) == "url") continue;
    std::string text = child.attribute("href").as_string();
    for (const pugi::xml_node& piece : child.children()) {
      if (piece.type() != pugi::node_element) text += piece.value();
    }
    return std::string(without_padding(text));
  }
  return "";
}

Listing parse_xml(std::string& text) {
  pugi::xml_document xml;
  const auto parsed = xml.load_buffer_inplace(text.data(), text.size());
  if (!parsed) return {{}, false, concat("not XML: ", parsed.description())};
  pugi::xml_node list = xml.document_element();
  const std::string_view kind = local_name(list);
  if (kind != "urlset" && kind != "sitemapindex" && kind != "rss" && kind != "RDF" && kind != "feed")
    return {{}, false, "neither a urlset, a sitemapindex nor a feed"};
  Listing listing{{}, kind == "sitemapindex", ""};
  if (kind == "rss") list = list.child("channel");
  for (const pugi::xml_node& item : list.children()) {
    const std::string_view name = local_name(item);
    if (name != "url" && name != "sitemap" && name != "item" && name != "entry") continue;
    if (std::string location = location_in(item); !location.empty())
      listing.locations.push_back(std::move(location));
  }
  return listing;
}

}  // namespace

Listing parse_sitemap(std::string text) {
  if (text.starts_with(cache::gzip_magic) && text.size() <= max_sitemap_size) {
    auto plain = cache::gunzip(std::move(text), max_sitemap_size);
    if (!plain) return {{}, false, "its gzip is damaged or cut short"};
    text = std::move(*plain);
  }
  if (text.size() > max_sitemap_size) return {{}, false, "larger than 50 MiB"};
  std::string_view lines = without_padding(text);
  if (!http::istarts_with(lines, "http")) return parse_xml(text);
  Listing listing;
  while (!lines.empty()) {
    const std::string_view line = without_padding(http::take_until(lines, '\n'));
    if (!line.empty() && !line.starts_with('#')) listing.locations.emplace_back(line);
  }
  return listing;
}

}  // namespace herdless::proxy
