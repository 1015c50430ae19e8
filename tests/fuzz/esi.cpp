#include "http/markup/esi.hpp"

#include <algorithm>

#include "fuzz/targets.hpp"
#include "policy/body/fragments.hpp"

namespace herdless::fuzz {

void esi(std::string_view input) {
  const http::EsiDocument document = http::parse_esi(input, 20);
  const auto* rest = input.begin();
  for (const char c : document.text) {
    rest = std::find(rest, input.end(), c);
    require(rest++ != input.end(), "the text is the page with parts left out");
  }
  require(input.find("esi") != std::string_view::npos || document.text == input, "plain text is kept");

  http::RequestHead head;
  head.fields.add("Host", "site.test");
  policy::Request page;
  page.head = &head;
  page.scheme = "https";
  size_t last = 0;
  for (const http::EsiInclude& include : document.includes) {
    require(include.at >= last && include.at <= document.text.size(), "includes are in order, in the text");
    last = include.at;
    const auto target = policy::fragment_target(include.src, "/dir/page?q", page);
    require(!target || (target->starts_with('/') && std::ranges::none_of(*target, http::is_space_or_control)),
            "a fragment's target is one word of a request line");
  }
}

}  // namespace herdless::fuzz
