#include "http/caching/negotiation.hpp"

#include <algorithm>
#include <cmath>

namespace herdless::http {
namespace {

// A malformed weight counts as zero.
int weight_of(std::string_view parameter) {
  if (!iequals(trim(take_until(parameter, '=')), "q")) return 1000;
  parameter = trim(parameter);
  double weight = 0;
  std::from_chars(parameter.data(), parameter.data() + parameter.size(), weight, std::chars_format::fixed);
  return weight > 0 ? static_cast<int>(std::ceil(std::min(weight, 1.0) * 1000)) : 0;
}

struct MediaRange {
  explicit MediaRange(std::string_view item) : name(trim(take_until(item, ';'))) {
    while (!item.empty()) weight = std::min(weight, weight_of(take_until(item, ';')));
  }
  // Returns 2 for a full type, 1 for a range such as `image/*`, and 0 for `*/*`.
  int precision() const { return name.starts_with('*') ? 0 : name.ends_with('*') ? 1 : 2; }
  bool covers(std::string_view type) const {
    return precision() == 2 ? iequals(name, type) : istarts_with(type, before(name, '*'));
  }

  std::string_view name;
  int weight = 1000;
};

// Apps choose among these types by Accept. The URL of a style sheet, script, font or image has only one type.
bool is_document_or_data(std::string_view type) {
  if (type == "text/css" || type.ends_with("javascript") || type.starts_with("image/")) return false;
  return type.starts_with("text/") || type.ends_with("json") || type.ends_with("xml") ||
         type.ends_with("yaml");
}

}  // namespace

void add_to_vary(Fields& response, std::string_view name) {
  if (response.has_token("Vary", name)) return;
  // The names go on one line, since some clients read only the first.
  const std::string others = response.joined("Vary");
  response.set("Vary", concat(others, others.empty() ? "" : ", ", name));
}

void append_normalised(std::string& out, const Fields& request, std::string_view name) {
  const bool is_language = iequals(name, "Accept-Language");
  for (Field field : request) {
    if (!iequals(field.name, name)) continue;
    // Each member ends in a comma, so an empty field differs from an absent one.
    do {
      std::string_view item = take_item(field.value);
      // Letter case and spaces mean nothing in a list of languages.
      while (is_language && !item.empty()) append_lowercase(out, take_word(item, " \t"));
      out.append(item);
      out.push_back(',');
    } while (!field.value.empty());
  }
}

std::string_view type_ranked_above(std::string_view type, const Fields& request) {
  // This shortcut covers nearly every request.
  const std::string_view accept = request.value("Accept");
  if (accept == "*/*" || (accept.starts_with(type) && accept.substr(type.size()).starts_with(','))) return {};

  std::optional<MediaRange> favourite;
  std::optional<MediaRange> of_the_type;  // the most precise one that covers it (RFC 9110 section 12.5.1)
  const auto rank = [](const MediaRange& range) { return std::pair(range.weight, range.precision() > 0); };
  request.for_each_item("Accept", [&](std::string_view item) {
    const MediaRange range(item);
    if (!favourite || rank(range) > rank(*favourite)) favourite = range;
    if (range.covers(type) && (!of_the_type || range.precision() > of_the_type->precision()))
      of_the_type = range;
  });
  if (!favourite) return {};
  const bool is_accepted = of_the_type && of_the_type->weight > 0;
  if (is_accepted && (rank(*of_the_type) == rank(*favourite) || !is_document_or_data(type))) return {};
  return favourite->name.empty() ? "?" : favourite->name;
}

bool is_encoded(const Fields& response) {
  bool encoded = false;
  response.for_each_item("Content-Encoding",
                         [&](std::string_view item) { encoded |= !iequals(item, "identity"); });
  return encoded;
}

EncodingWeights encoding_weights(const Fields& request) {
  std::optional<int> br, gzip, identity;
  int others = 0;
  request.for_each_item("Accept-Encoding", [&](std::string_view item) {
    const std::string_view name = trim(take_until(item, ';'));
    const int weight = item.empty() ? 1000 : weight_of(item);
    if (iequals(name, "br")) br = weight;
    if (iequals(name, "gzip") || iequals(name, "x-gzip")) gzip = weight;
    if (iequals(name, "identity")) identity = weight;
    if (name == "*") others = weight;
  });
  return {br.value_or(others), gzip.value_or(others), identity.value_or(others)};
}

}  // namespace herdless::http
