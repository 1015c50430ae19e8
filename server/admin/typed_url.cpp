#include "admin/typed_url.hpp"

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <clocale>
#include <cwctype>
#include <set>

#include "http/text/text.hpp"

namespace herdless::admin {
namespace {

constexpr size_t longest_label = 63;
constexpr char32_t first_non_ascii = 128;

// The parameters of Punycode, from RFC 3492 section 5.
namespace punycode {

constexpr size_t base = 36;
constexpr size_t t_min = 1;
constexpr size_t t_max = 26;
constexpr size_t skew = 38;
constexpr size_t damp = 700;
constexpr size_t initial_bias = 72;
constexpr std::string_view digits = "abcdefghijklmnopqrstuvwxyz0123456789";

// RFC 3492 section 6.1.
size_t adapted_bias(size_t delta, size_t points, bool is_first) {
  delta /= is_first ? damp : 2;
  delta += delta / points;
  size_t k = 0;
  for (; delta > (base - t_min) * t_max / 2; k += base) delta /= base - t_min;
  return k + (base - t_min + 1) * delta / (delta + skew);
}

void append_number(std::string& out, size_t number, size_t bias) {
  for (size_t k = base;; k += base) {
    const size_t threshold = k <= bias ? t_min : std::min(k - bias, t_max);
    if (number < threshold) return out.push_back(digits[number]);
    out.push_back(digits[threshold + (number - threshold) % (base - threshold)]);
    number = (number - threshold) / (base - threshold);
  }
}

// RFC 3492 section 6.3.
std::string encode(const std::u32string& label) {
  std::string out;
  std::set<char32_t> others;
  for (const char32_t c : label)
    c < first_non_ascii ? out.push_back(static_cast<char>(c)) : void(others.insert(c));
  const size_t basic = out.size();
  if (basic > 0) out.push_back('-');
  size_t done = basic, delta = 0, bias = initial_bias, reached = first_non_ascii;
  for (const char32_t next : others) {
    delta += (next - reached) * (done + 1);
    for (const char32_t c : label) {
      if (c < next) ++delta;
      if (c != next) continue;
      append_number(out, delta, bias);
      bias = adapted_bias(delta, done + 1, done == basic);
      delta = 0;
      ++done;
    }
    ++delta;
    reached = size_t{next} + 1;
  }
  return out;
}

}  // namespace punycode

// A label that is not UTF-8, or is too long, stays as it is, and the URL is then refused.
std::string label_in_ascii(std::string_view label) {
  namespace utf = boost::locale::utf;
  static auto* const unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  std::u32string lower;
  for (auto next = label.begin(); next != label.end();) {
    const utf::code_point c = utf::utf_traits<char>::decode(next, label.end());
    if (c == utf::illegal || c == utf::incomplete || lower.size() == longest_label) return std::string(label);
    lower.push_back(unicode != nullptr ? towlower_l(c, unicode) : std::towlower(c));
  }
  const bool is_ascii = lower.size() == label.size();
  return is_ascii ? std::string(label) : "xn--" + punycode::encode(lower);
}

}  // namespace

std::optional<http::Url> parse_typed_url(std::string_view text) {
  const size_t slashes = text.find("://");
  if (slashes == std::string_view::npos) return std::nullopt;
  std::string url(text.substr(0, slashes + 3));
  text.remove_prefix(url.size());
  for (bool is_in_host = true; is_in_host;) {
    const std::string_view label = text.substr(0, text.find_first_of(".:/?#"));
    text.remove_prefix(label.size());
    is_in_host = text.starts_with('.');
    append(url, label_in_ascii(label), is_in_host ? "." : "");
    text.remove_prefix(is_in_host ? 1 : 0);
  }
  return http::parse_url(http::escape_as_a_browser_would(url.append(text)));
}

}  // namespace herdless::admin
