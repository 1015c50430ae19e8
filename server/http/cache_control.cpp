#include "http/cache_control.hpp"

#include <algorithm>

#include "http/structured.hpp"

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
  if (iequals(name, "must-understand")) return &control.must_understand;
  return nullptr;
}

std::optional<CacheControl> parse_targeted(std::string_view text) {
  const auto members = parse_dictionary(text);
  if (!members || members->empty()) return std::nullopt;
  CacheControl control;
  control.targeted = true;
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
    // RFC 9111 section 4.2.1: invalid means stale, and of two values the stricter is the safe one.
    *duration = std::min(parse_delta(value).value_or(seconds(0)), duration->value_or(longest_delta));
  } else if (bool* flag = flag_directive(control, name)) {
    *flag = true;
  }
}

// A refusal with a slip in its punctuation, such as `private; max-age=60`, is still a refusal.
void apply_mistyped_refusals(CacheControl& control, std::string_view directive) {
  directive = before(directive, '"');
  while (!directive.empty()) {
    std::string_view words = take_until(directive, ';');
    while (!words.empty()) {
      const std::string_view word = take_until(words, ' ');
      control.is_private |= iequals(word, "private");
      control.no_store |= iequals(word, "no-store");
      control.no_cache |= iequals(word, "no-cache");
    }
  }
}

}  // namespace

CacheControl parse_cache_control(const Fields& response) {
  CacheControl control;
  response.for_each_item("Cache-Control", [&](std::string_view directive) {
    apply_directive(control, directive);
    apply_mistyped_refusals(control, directive);
  });
  auto targeted = parse_targeted(response.joined("CDN-Cache-Control"));
  if (!targeted) return control;
  // Only a lifetime of its own shows that the origin means a shared cache to overlook a refusal.
  if (!targeted->max_age && !targeted->s_maxage) {
    targeted->is_private |= control.is_private;
    targeted->no_store |= control.no_store;
    targeted->no_cache |= control.no_cache;
    if (control.s_maxage.value_or(control.max_age.value_or(longest_delta)) == seconds(0))
      targeted->max_age = seconds(0);
  }
  return *targeted;
}

seconds parse_age(const Fields& response) {
  return parse_delta(trim(before(response.value("Age"), ','))).value_or(seconds(0));
}

}  // namespace herdless::http
