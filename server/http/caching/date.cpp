#include "http/caching/date.hpp"

#include <ctime>

#include "http/text/text.hpp"

namespace herdless::http {
namespace {

int month_number(std::string_view name) {
  constexpr std::string_view names = "janfebmaraprmayjunjulaugsepoctnovdec";
  for (size_t i = 0; i < names.size(); i += 3) {
    if (iequals(name, names.substr(i, 3))) return static_cast<int>(i / 3) + 1;
  }
  return 0;
}

// In a layout, y d h n s stand for digits, _ for a digit or a space, and bbb for the month.
bool fits_layout(std::string_view text, std::string_view layout) {
  return std::ranges::equal(text, layout, [](char c, char wanted) {
    if (wanted == 'b' || (wanted == '_' && c == ' ')) return true;
    const bool wants_digit = std::string_view("ydhns_").find(wanted) != std::string_view::npos;
    return wants_digit ? is_digit(c) : to_lower(c) == to_lower(wanted);
  });
}

}  // namespace

std::optional<Date> parse_date(std::string_view text, Date today) {
  namespace chrono = std::chrono;
  const auto weekday = static_cast<size_t>(std::ranges::find_if_not(text, is_alpha) - text.begin());
  text.remove_prefix(weekday);
  const bool has_short_year = weekday > 3;
  const std::string_view layout = has_short_year          ? ", dd-bbb-yy hh:nn:ss GMT"
                                  : text.starts_with(',') ? ", dd bbb yyyy hh:nn:ss GMT"
                                                          : " bbb _d hh:nn:ss yyyy";
  if (weekday < 3 || !fits_layout(text, layout)) return std::nullopt;
  const auto number = [&](std::string_view mark) {
    return static_cast<int>(parse_decimal(trim(text.substr(layout.find(mark), mark.size()))).value_or(0));
  };
  const int latest = static_cast<int>(chrono::year_month_day(chrono::floor<chrono::days>(today)).year()) + 50;
  const chrono::year year(has_short_year ? latest - (latest - number("yy")) % 100 : number("yyyy"));
  const chrono::year_month_day day =
      year / month_number(text.substr(layout.find('b'), 3)) / number(text.starts_with(',') ? "dd" : "_d");
  if (!day.ok() || number("hh") > 23 || number("nn") > 59 || number("ss") > 60) return std::nullopt;
  return chrono::sys_days(day) + chrono::seconds(number("hh") * 3600 + number("nn") * 60 + number("ss"));
}

std::string format_date(Date date) {
  const std::time_t seconds = date.time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", &parts)};
}

}  // namespace herdless::http
