#pragma once

#include <string>
#include <string_view>
#include <vector>

// Edge Side Includes 1.0: `esi:include`, `esi:remove` and `<!--esi ... -->`. Other ESI tags are dropped.
namespace herdless::http {

struct EsiInclude {
  size_t at = 0;  // its offset in EsiDocument::text
  std::string src;
  std::string alt;
  bool may_fail = false;  // onerror="continue"
};

struct EsiDocument {
  std::string text;  // without the markup
  std::vector<EsiInclude> includes;
};

// Malformed markup stays as text, and so does markup inside comments and CDATA. Parsing stops as soon as
// there are more than `most_includes` includes.
EsiDocument parse_esi(std::string_view page, size_t most_includes);

// How much of the beginning of a page can be parsed by itself, with the same result whatever follows.
size_t settled_esi_size(std::string_view beginning);

}  // namespace herdless::http
