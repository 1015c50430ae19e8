#include "http/caching/range.hpp"

#include <algorithm>

namespace herdless::http {

Range select_range(std::string_view field, uint64_t body_size) {
  const Range whole{Range::Kind::whole, 0, body_size};
  if (body_size == 0 || !iequals(take_until(field, '='), "bytes") || trim(field).empty()) return whole;
  Range selected{Range::Kind::unsatisfiable, 0, 0};
  while (!field.empty()) {
    std::string_view spec = take_item(field);
    if (spec.find('-') == std::string_view::npos) return whole;
    const std::string_view first_text = take_until(spec, '-');
    const auto first = parse_decimal(first_text);
    const auto last = parse_decimal(spec);
    uint64_t begin = 0;
    uint64_t end = body_size;
    if (first_text.empty() && last) {
      begin = body_size - std::min(*last, body_size);
    } else if (first && (spec.empty() || (last && *last >= *first))) {
      begin = *first;
      end = std::min(last.value_or(body_size), body_size - 1) + 1;
    } else {
      return whole;
    }
    if (begin >= body_size) continue;
    if (selected.kind == Range::Kind::part) return whole;
    selected = {Range::Kind::part, begin, end - begin};
  }
  return selected;
}

std::optional<ContentRange> parse_content_range(std::string_view field) {
  if (!iequals(take_until(field, ' '), "bytes")) return std::nullopt;
  const auto first = parse_decimal(take_until(field, '-'));
  const auto last = parse_decimal(take_until(field, '/'));
  const auto length = parse_decimal(field);
  if (!first || last < first || length <= last) return std::nullopt;
  return ContentRange{*first, *last, *length};
}

}  // namespace herdless::http
