#include "advice/traits.hpp"

#include "advice/digest.hpp"
#include "http/message/cookies.hpp"
#include "http/url/url.hpp"
#include "policy/routing/route.hpp"
#include "policy/sharing/header_names.hpp"

namespace herdless::advice {
namespace {

using Kind = Feature::Kind;

constexpr size_t most_traits = 48;
constexpr size_t longest_name = 64;
constexpr size_t longest_short_value = 12;
// A shorter value may be in any page by chance.
constexpr size_t shortest_echo = 7;

constexpr auto of_every_visitor =
    std::to_array<std::string_view>({"User-Agent", "Accept", "Accept-Language"});
// herdless ignores these headers when it shares a page, so the advice must notice an app that reads one.
constexpr auto harmless_but_sometimes_read = std::to_array<std::string_view>(
    {"Origin", "Save-Data", "CF-IPCountry", "CloudFront-Viewer-Country", "CloudFront-Is-*",
     "CDN-RequestCountryCode", "CDN-MobileDevice", "X-Sucuri-Country", "X-Vercel-IP-Country"});

}  // namespace

std::string Feature::text() const {
  if (kind == Kind::visitor && name == address) return "the visitor's address";
  return concat(kind == Kind::cookie ? "cookie " : kind == Kind::parameter ? "parameter " : "header ", name);
}

Traits traits_of(const http::RequestHead& head, std::string_view client, std::string_view body) {
  Traits traits;
  const auto add = [&](Kind kind, std::string name, std::string_view value) {
    // All further features count as one, which no setting can name.
    if (traits.size() >= most_traits || name.empty() || name.size() > longest_name) name = "*";
    const bool may_echo = kind == Kind::cookie || kind == Kind::header || name == Feature::address ||
                          (name == "user-agent" && value.size() > 30);
    const size_t echo = may_echo && value.size() >= shortest_echo ? body.find(value) : std::string_view::npos;
    const bool is_echoed = echo != std::string_view::npos &&
                           head.fields.value("Host").find(value) == std::string_view::npos &&
                           head.target.find(value) == std::string::npos;
    const Feature feature{kind, std::move(name)};
    const auto same = std::ranges::find(traits, feature, &Trait::feature);
    Trait& trait = same != traits.end() ? *same : traits.emplace_back(Trait{feature});
    trait.value = trait.value * 31 + digest_of(value);
    trait.is_short = value.size() <= longest_short_value;
    trait.is_echoed |= is_echoed;
    if (is_echoed) trait.echo_pair = pair_at(body, echo + value.size() - 1);
  };
  if (!client.empty()) add(Kind::visitor, std::string(Feature::address), client);
  for (const http::Field field : head.fields) {
    if (policy::lists_header(of_every_visitor, field.name)) {
      add(Kind::visitor, http::lowercase(field.name), field.value);
    } else if (!policy::is_harmless_header(field.name) ||
               policy::lists_header(harmless_but_sometimes_read, field.name)) {
      add(Kind::header, http::lowercase(field.name), field.value);
    }
  }
  for (std::string_view query = http::query_of(head.target); !query.empty();) {
    std::string_view value = http::take_until(query, '&');
    // A parameter with digits and no `=` is treated as a value without a name.
    const bool has_name =
        value.find('=') != std::string_view::npos || std::ranges::none_of(value, http::is_digit);
    const std::string_view name = has_name ? http::take_until(value, '=') : "";
    add(Kind::parameter, std::string(name), value);
  }
  http::for_each_cookie(head.fields, [&](http::Cookie cookie) {
    add(Kind::cookie, std::string(cookie.name), cookie.pair.substr(cookie.pair.find('=') + 1));
  });
  std::ranges::sort(traits, {}, &Trait::feature);
  return traits;
}

http::RequestHead request_with(const Traits& traits, std::string_view authority, std::string_view path) {
  http::RequestHead head{"GET", std::string(path), 11, {}};
  head.fields.add("Host", authority);
  for (const Trait& trait : traits) {
    const std::string& name = trait.feature.name;
    if (trait.feature.kind == Kind::cookie) {
      head.fields.add("Cookie", concat(name, '=', trait.value));
    } else if (trait.feature.kind == Kind::parameter) {
      append(head.target, head.target.size() == path.size() ? '?' : '&', name, '=', trait.value);
    } else if (trait.feature.kind == Kind::visitor && name == "accept") {
      // The value is lost, and most pages have one type for everyone.
      head.fields.add(name, concat("*/*;digest=", trait.value));
    } else if (name != Feature::address) {
      head.fields.add(name, concat(trait.value));
    }
  }
  return head;
}

}  // namespace herdless::advice
