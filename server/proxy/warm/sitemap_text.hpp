#pragma once

#include <functional>
#include <string>

#include "cache/compress/gunzip.hpp"

namespace herdless::proxy {

// Parses one document in pieces, as it arrives. It reads the forms of the sitemaps.org protocol: XML, RSS,
// Atom and plain text, each plain or gzipped. It holds about 1 MiB of text at most.
class SitemapParser {
 public:
  // `visit` gets each location as the document spells it, and whether the document is a sitemap index.
  using Visit = std::function<void(std::string_view location, bool is_index)>;

  explicit SitemapParser(Visit visit) : visit_(std::move(visit)) {}

  void add(std::string_view piece, bool is_last);

  std::string error;  // once it is set, further pieces are ignored

 private:
  void add_text(std::string_view text, bool is_last);
  void parse_lines(bool is_last);
  void parse_xml(bool is_last);

  Visit visit_;
  std::string input_;                        // a lone byte waits here, since it takes two to recognise gzip
  std::optional<cache::Inflater> inflater_;  // set if the document is gzipped
  std::string text_;  // what is not yet parsed; for XML, it follows the start tags that are still open
  size_t text_size_ = 0;
  bool is_plain_text_ = false;
};

}  // namespace herdless::proxy
