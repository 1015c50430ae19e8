#include "http/caching/cache_control.hpp"

#include <algorithm>

#include "http/caching/date.hpp"
#include "http/message/structured.hpp"

namespace herdless::http {
namespace {

using std::chrono::seconds;

std::optional<seconds> parse_delta(std::string_view text) {
  const auto number = parse_decimal(text);
  if (!number) return std::nullopt;
  return seconds(std::min<uint64_t>(*number, longest_delta.count()));
}

std::optional<seconds>* duration_directive(CacheControl& control, std::string_view name) {
  if (iequals(name, "max-age")) return &control.max_age;
  if (iequals(name, "s-maxage")) return &control.s_maxage;
  if (iequals(name, "stale-while-revalidate")) return &control.stale_while_revalidate;
  if (iequals(name, "stale-if-error")) return &control.stale_if_error;
  return nullptr;
}

bool* flag_directive(CacheControl& control, std::string_view name) {
  if (iequals(name, "public")) return &control.is_public;
  if (iequals(name, "private")) return &control.is_private;
  if (iequals(name, "no-store")) return &control.no_store;
  if (iequals(name, "no-cache")) return &control.no_cache;
  if (iequals(name, "must-revalidate") || iequals(name, "proxy-revalidate")) return &control.must_revalidate;
  if (iequals(name, "immutable")) return &control.is_immutable;
  if (iequals(name, "must-understand")) return &control.must_understand;
  return nullptr;
}

std::optional<CacheControl> parse_targeted(std::string_view text) {
  const auto members = parse_dictionary(text);
  if (!members || members->empty()) return std::nullopt;
  CacheControl control;
  control.targeted = true;
  control.source = "CDN-Cache-Control";
  for (const auto& [name, value] : *members) {
    if (auto* duration = duration_directive(control, name)) {
      *duration = parse_delta(value);
      if (!*duration) return std::nullopt;
    } else if (bool* flag = flag_directive(control, name)) {
      *flag = value != "?0";
    }
  }
  return control;
}

void apply_directive(CacheControl& control, std::string_view directive) {
  const std::string_view name = trim(take_until(directive, '='));
  std::string_view value = trim(directive);
  if (value.size() >= 2 && value.front() == '"' && value.back() == '"')
    value = value.substr(1, value.size() - 2);
  if (auto* duration = duration_directive(control, name)) {
    // RFC 9111 section 4.2.1: an invalid value means stale, and the smaller of two values is the safe one.
    *duration = std::min(parse_delta(value).value_or(seconds(0)), duration->value_or(longest_delta));
  } else if (bool* flag = flag_directive(control, name)) {
    *flag = true;
  }
}

// A directive that forbids caching still counts when it is mistyped, as in `private; max-age=60`.
void apply_mistyped_refusals(CacheControl& control, std::string_view directive) {
  for (std::string_view words = before(directive, '"'); !words.empty();) {
    const std::string_view word = take_word(words, "; ");
    control.is_private |= iequals(word, "private");
    control.no_store |= iequals(word, "no-store");
    control.no_cache |= iequals(word, "no-cache");
  }
}

CacheControl parse_standard_fields(const Fields& response) {
  CacheControl control;
  response.for_each_item("Cache-Control", [&](std::string_view directive) {
    apply_directive(control, directive);
    apply_mistyped_refusals(control, directive);
  });
  auto targeted = parse_targeted(response.joined("CDN-Cache-Control"));
  if (!targeted) return control;
  // CDN-Cache-Control overrides `private`, `no-store` and `no-cache` only if it gives a lifetime itself.
  if (!targeted->max_age && !targeted->s_maxage) {
    targeted->is_private |= control.is_private;
    targeted->no_store |= control.no_store;
    targeted->no_cache |= control.no_cache;
    if (control.s_maxage.value_or(control.max_age.value_or(longest_delta)) == seconds(0))
      targeted->max_age = seconds(0);
  }
  return *targeted;
}

// Visits the directives that address every surrogate, or the one named `herdless`.
template <typename Visit>
void for_each_surrogate_directive(const Fields& response, const Visit& visit) {
  response.for_each_item("Surrogate-Control", [&](std::string_view item) {
    const size_t semicolon = item.find(';', item.rfind('"') + 1);
    if (semicolon == std::string_view::npos || iequals(trim(item.substr(semicolon + 1)), "herdless"))
      visit(trim(item.substr(0, semicolon)));
  });
}

CacheControl parse_surrogate_control(const Fields& response) {
  CacheControl control;
  control.source = "Surrogate-Control";
  for_each_surrogate_directive(response, [&](std::string_view directive) {
    // In `max-age=60+600`, the second number is how long a stale copy may be served.
    apply_directive(control, take_until(directive, '+'));
    if (const auto stale = parse_delta(directive))
      control.stale_while_revalidate = control.stale_if_error = stale;
  });
  return control;
}

std::optional<seconds> parse_accel_expires(const Fields& response) {
  const std::string_view text = response.value("X-Accel-Expires");
  if (!text.starts_with('@')) return parse_delta(text);
  constexpr uint64_t year_10000 = 253'402'300'800;
  const auto number = parse_decimal(text.substr(1));
  if (!number) return std::nullopt;
  const Date end{seconds(std::min(*number, year_10000))};
  return std::clamp(end - parse_date(response.value("Date"), end).value_or(end), seconds(0), longest_delta);
}

}  // namespace

CacheControl parse_cache_control(const Fields& response) {
  const CacheControl standard = parse_standard_fields(response);
  CacheControl own = parse_surrogate_control(response);
  if (const auto lifetime = parse_accel_expires(response); lifetime && !own.no_store) {
    own.source = "X-Accel-Expires";
    own.max_age = lifetime;
    own.no_store = *lifetime == seconds(0);
  }
  if (standard.is_private || (!own.max_age && !own.no_store && !own.is_private)) return standard;
  own.targeted = true;
  own.is_public = (standard.is_public || standard.s_maxage) && !standard.no_store && !standard.no_cache;
  own.s_maxage.reset();
  own.must_understand = false;
  if (!own.stale_while_revalidate) own.stale_while_revalidate = standard.stale_while_revalidate;
  if (!own.stale_if_error) own.stale_if_error = standard.stale_if_error;
  return own;
}

bool asks_for_esi(const Fields& response) {
  bool asks = false;
  for_each_surrogate_directive(
      response, [&](std::string_view directive) { asks |= contains_any(directive, {"ESI/1.0"}); });
  return asks;
}

seconds parse_age(const Fields& response) {
  return parse_delta(trim(before(response.value("Age"), ','))).value_or(seconds(0));
}

}  // namespace herdless::http
