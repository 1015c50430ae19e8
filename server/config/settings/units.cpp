#include "config/settings/units.hpp"

#include <cmath>
#include <span>

#include "http/message/fields.hpp"
#include "http/url/url.hpp"

namespace herdless::config {
namespace {

struct Unit {
  std::string_view spellings;  // separated by spaces
  double factor;
};

constexpr std::array<Unit, 7> time_units{{{"ms msec millisecond milliseconds", 1e6},
                                          {"s sec secs second seconds", 1e9},
                                          {"m min mins minute minutes", 60e9},
                                          {"h hr hrs hour hours", 3600e9},
                                          {"d day days", 86400e9},
                                          {"w week weeks", 604800e9},
                                          {"y year years", 31536000e9}}};

constexpr std::array<Unit, 9> size_units{{{"b byte bytes", 1},
                                          {"k ki kib", 0x1p10},
                                          {"m mi mib", 0x1p20},
                                          {"g gi gib", 0x1p30},
                                          {"t ti tib", 0x1p40},
                                          {"kb", 1e3},
                                          {"mb", 1e6},
                                          {"gb", 1e9},
                                          {"tb", 1e12}}};

constexpr double largest_quantity = 1e18;

std::optional<double> factor_of(std::string_view name, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    if (http::is_one_of(name, http::words_in({unit.spellings}))) return unit.factor;
  }
  return std::nullopt;
}

// Removes and returns a number and its unit.
std::pair<std::optional<double>, std::string_view> take_quantity(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  text = http::trim(text.substr(digits.size()));
  const std::string_view unit(text.begin(), std::ranges::find_if_not(text, http::is_alpha));
  text = http::trim(text.substr(unit.size()));
  return {parse_number(digits), unit};
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<Duration> parse_duration(std::string_view text) {
  double nanoseconds = 0;
  text = http::trim(text);
  for (bool first = true; first || !text.empty(); first = false) {
    const auto [number, unit] = take_quantity(text);
    // `M` is months to nginx and minutes to others.
    const auto factor = factor_of(unit.empty() && first && text.empty() ? "s" : unit, time_units);
    if (!number || !factor || unit == "M") return std::nullopt;
    nanoseconds += *number * *factor;
  }
  if (nanoseconds > largest_quantity) return std::nullopt;
  return Duration(std::llround(nanoseconds));
}

std::optional<uint64_t> parse_size(std::string_view text) {
  text = http::trim(text);
  const auto [number, unit] = take_quantity(text);
  const auto factor = factor_of(unit.empty() ? "b" : unit, size_units);
  if (!number || !factor || !text.empty() || *number * *factor > largest_quantity) return std::nullopt;
  return std::llround(*number * *factor);
}

std::optional<double> parse_share(std::string_view text) {
  const bool percent = text.ends_with('%');
  const auto number = parse_number(http::trim(percent ? text.substr(0, text.size() - 1) : text));
  if (!number || (!percent && *number != 0 && text.find('.') == std::string_view::npos)) return std::nullopt;
  const double share = percent ? *number / 100 : *number;
  return share >= 0 && share <= 1 ? std::optional(share) : std::nullopt;
}

std::optional<net::Address> parse_listen_address(std::string_view text) {
  const bool only_port = http::parse_decimal(text).has_value();
  std::string_view host = only_port ? "localhost" : http::host_of(text);
  if (!only_port && text.substr(host.size(), 1) != ":") return std::nullopt;
  const auto port = http::parse_decimal(only_port ? text : http::port_of(text));
  if (!port || *port > 65535) return std::nullopt;
  if (http::iequals(host, "localhost")) host = "127.0.0.1";
  if (host.empty() || host == "*") host = "0.0.0.0";
  return net::Address::parse(host, static_cast<uint16_t>(*port));
}

std::string format_number(double number) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, 6).ptr};
}

std::string format_duration(Duration duration) {
  if (duration == 0s) return "0s";
  if (duration % 24h == 0s) return concat(duration / 24h, 'd');
  if (duration % 1h == 0s) return concat(duration / 1h, 'h');
  if (duration % 1min == 0s) return concat(duration / 1min, 'm');
  return duration < 1s ? format_number(to_seconds(duration) * 1000) + "ms"
                       : format_number(to_seconds(duration)) + 's';
}

std::string format_size(uint64_t bytes) {
  for (const std::string_view unit : {"B", "KiB", "MiB", "GiB"}) {
    if (bytes == 0 || bytes % 1024 != 0) return concat(bytes, unit);
    bytes /= 1024;
  }
  return concat(bytes, "TiB");
}

}  // namespace herdless::config
