#pragma once

#include "policy/routing/route.hpp"

// Phones and the rest, for `split_mobile`.
namespace herdless::policy {

constexpr std::string_view stock_phone = "Mozilla/5.0 (iPhone) Mobile herdless";
constexpr std::string_view stock_computer = "Mozilla/5.0 (X11; Linux x86_64) herdless";

// Whether the route has taken this header over.
inline bool tells_device(std::string_view header, const Route& route) {
  return route.split_mobile && (same_header(header, "User-Agent") || same_header(header, "Sec-CH-UA-Mobile"));
}
bool is_phone(std::string_view agent);
// The user agent of a shared fetch. Apps disagree about tablets and bots, and one of those must not fill a
// copy with the other kind's page.
std::string_view plainly_of_its_kind(std::string_view agent);

}  // namespace herdless::policy
