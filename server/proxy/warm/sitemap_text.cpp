#include "proxy/warm/sitemap_text.hpp"

#include <pugixml.hpp>
#include <utility>
#include <vector>

#include "http/text/text.hpp"

namespace herdless::proxy {
namespace {

constexpr size_t max_sitemap_size = size_t{50} << 20U;  // as in the sitemaps.org protocol
constexpr size_t max_item_size = size_t{1} << 20U;
constexpr size_t parse_step = size_t{64} << 10U;

std::string_view without_leading_space(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

std::string_view without_padding(std::string_view text) {
  text = without_leading_space(text);
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::string_view local_name(const pugi::xml_node& node) {
  const std::string_view name = node.name();
  return name.substr(name.find(':') + 1);
}

std::vector<pugi::xml_node> elements_from(pugi::xml_node node) {
  std::vector<pugi::xml_node> elements;
  for (; node; node = node.next_sibling()) {
    if (node.type() == pugi::node_element) elements.push_back(node);
  }
  return elements;
}

// Finds the location in a sitemap's `url`, an RSS `item` or an Atom `entry`.
pugi::xml_node location_in(const pugi::xml_node& item) {
  return item.find_child([&](const pugi::xml_node& child) {
    // In a sitemap, links are the page's translations.
    const bool is_link = local_name(child) == "link" && local_name(item) != "url";
    return (is_link || local_name(child) == "loc") &&
           std::string_view(child.attribute("rel").as_string("alternate")) == "alternate";
  });
}

std::string location_text(const pugi::xml_node& location) {
  std::string text = location.attribute("href").as_string();
  for (const pugi::xml_node& piece : location.children()) text += piece.value();
  return std::string(without_padding(text));
}

// Cuts these sibling elements out of the text, except for the last, which may be incomplete.
void cut_all_but_last(std::string& text, const std::vector<pugi::xml_node>& elements) {
  if (elements.empty()) return;
  text.erase(text.begin() + elements.front().offset_debug(), text.begin() + elements.back().offset_debug());
}

}  // namespace

void SitemapParser::add(std::string_view piece, bool is_last) {
  if (!error.empty() || (input_.append(piece).size() < cache::gzip_magic.size() && !is_last)) return;
  const std::string input = std::exchange(input_, {});
  if (text_size_ == 0 && !inflater_ && input.starts_with(cache::gzip_magic)) inflater_.emplace();
  if (!inflater_) return add_text(input, is_last);

  for (std::string_view rest = input; !rest.empty() && error.empty();) {
    std::string text;
    rest.remove_prefix(inflater_->write(rest, text, parse_step));
    add_text(text, false);
  }
  if (!error.empty() || !is_last) return;
  inflater_->is_complete() ? add_text({}, true) : void(error = "its gzip is damaged or cut short");
}

void SitemapParser::add_text(std::string_view text, bool is_last) {
  const size_t steps_before = text_size_ / parse_step;
  text_size_ += text.size();
  text_.append(text);
  if (text_size_ / parse_step == steps_before && !is_last) return;
  text_ = std::string(without_leading_space(text_));
  is_plain_text_ |= http::istarts_with(text_, "http");
  is_plain_text_ ? parse_lines(is_last) : parse_xml(is_last);
  if (text_.size() > max_item_size) error = "not XML, or an element is larger than 1 MiB";
  if (text_size_ > max_sitemap_size) error = "larger than 50 MiB";
}

void SitemapParser::parse_lines(bool is_last) {
  const size_t complete = is_last ? text_.size() : text_.rfind('\n') + 1;
  for (std::string_view lines(text_.data(), complete); !lines.empty();) {
    const std::string_view line = without_padding(http::take_until(lines, '\n'));
    if (!line.empty() && !line.starts_with('#')) visit_(line, false);
  }
  text_.erase(0, complete);
}

// pugixml has no streaming mode, but it keeps the nodes that it read before the text ran out. All items but
// the last are then complete, so we visit them and cut them out of the text.
void SitemapParser::parse_xml(bool is_last) {
  pugi::xml_document xml;
  // Offsets into the text are right only if pugixml does not convert it.
  const auto parsed = xml.load_buffer(text_.data(), text_.size(), pugi::parse_default,
                                      is_last ? pugi::encoding_auto : pugi::encoding_utf8);
  const pugi::xml_node root = xml.document_element();
  const std::string_view kind = local_name(root);
  const bool is_known =
      kind == "urlset" || kind == "sitemapindex" || kind == "rss" || kind == "RDF" || kind == "feed";
  if (is_last && !is_known) error = "neither a urlset, a sitemapindex nor a feed";
  if (is_last && !parsed) error = concat("not XML: ", parsed.description());
  if (!is_known || !error.empty()) return;

  std::vector<pugi::xml_node> items =
      elements_from((kind == "rss" ? root.child("channel") : root).first_child());
  if (!is_last && !items.empty()) {
    // One item can be large too, since it may list a thousand images.
    const pugi::xml_node location = location_in(items.back());
    cut_all_but_last(text_, elements_from(location ? location.next_sibling() : items.back().first_child()));
    cut_all_but_last(text_, items);
    items.pop_back();
  }
  for (const pugi::xml_node& item : items) {
    const std::string_view name = local_name(item);
    if (name != "url" && name != "sitemap" && name != "item" && name != "entry") continue;
    if (const std::string location = location_text(location_in(item)); !location.empty())
      visit_(location, kind == "sitemapindex");
  }
}

}  // namespace herdless::proxy
