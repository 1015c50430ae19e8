#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace herdless::http {

using Date = std::chrono::sys_seconds;

// Parses the three forms of RFC 9110 section 5.6.7, in any letter case. `today` decides the century of a
// two-digit year.
std::optional<Date> parse_date(std::string_view text, Date today);
std::string format_date(Date date);

}  // namespace herdless::http
