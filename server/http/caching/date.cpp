#include "http/caching/date.hpp"

#include <ctime>

#include "http/message/fields.hpp"

namespace herdless::http {
namespace {

struct DateParts {
  int year = 0;
  int month = 0;
  int day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
};

int month_number(std::string_view name) {
  constexpr std::string_view names = "janfebmaraprmayjunjulaugsepoctnovdec";
  for (size_t i = 0; i < names.size(); i += 3) {
    if (iequals(name, names.substr(i, 3))) return static_cast<int>(i / 3) + 1;
  }
  return 0;
}

// In a layout, y d h n s stand for digits, _ for a digit or a space, and bbb for the month.
std::optional<DateParts> match_layout(std::string_view text, std::string_view layout) {
  if (text.size() != layout.size()) return std::nullopt;
  DateParts parts;
  parts.month = month_number(text.substr(layout.find('b'), 3));
  for (size_t i = 0; i < layout.size(); ++i) {
    int* number = nullptr;
    switch (layout[i]) {
      case 'b': continue;
      case 'y': number = &parts.year; break;
      case '_':
      case 'd': number = &parts.day; break;
      case 'h': number = &parts.hour; break;
      case 'n': number = &parts.minute; break;
      case 's': number = &parts.second; break;
      default:
        if (to_lower(text[i]) != to_lower(layout[i])) return std::nullopt;
        continue;
    }
    if (layout[i] == '_' && text[i] == ' ') continue;
    if (!is_digit(text[i])) return std::nullopt;
    *number = *number * 10 + (text[i] - '0');
  }
  return parts;
}

}  // namespace

std::optional<Date> parse_date(std::string_view text, Date today) {
  namespace chrono = std::chrono;
  size_t weekday = 0;
  while (weekday < text.size() && is_alpha(text[weekday])) ++weekday;
  if (weekday < 3) return std::nullopt;
  text.remove_prefix(weekday);

  std::optional<DateParts> parts;
  if (weekday == 3) {
    parts = match_layout(text, ", dd bbb yyyy hh:nn:ss GMT");
    if (!parts) parts = match_layout(text, " bbb _d hh:nn:ss yyyy");
  } else if (parts = match_layout(text, ", dd-bbb-yy hh:nn:ss GMT"); parts) {
    const int latest =
        static_cast<int>(chrono::year_month_day(chrono::floor<chrono::days>(today)).year()) + 50;
    parts->year = latest - (latest - parts->year) % 100;
  }
  if (!parts || parts->hour > 23 || parts->minute > 59 || parts->second > 60) return std::nullopt;
  const chrono::year_month_day day = chrono::year(parts->year) / parts->month / parts->day;
  if (!day.ok()) return std::nullopt;
  return chrono::sys_days(day) + chrono::seconds(parts->hour * 3600 + parts->minute * 60 + parts->second);
}

std::string format_date(Date date) {
  const std::time_t seconds = date.time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", &parts)};
}

}  // namespace herdless::http
