#pragma once

#include "policy/routing/route.hpp"

// Tells phones from other devices, for `split_mobile`.
namespace herdless::policy {

constexpr std::string_view stock_phone = "Mozilla/5.0 (iPhone) Mobile herdless";
constexpr std::string_view stock_computer = "Mozilla/5.0 (X11; Linux x86_64) herdless";

// Whether `split_mobile` handles this header, so that Vary need not.
inline bool tells_device(std::string_view header, const Route& route) {
  return route.split_mobile && (same_header(header, "User-Agent") || same_header(header, "Sec-CH-UA-Mobile"));
}
bool is_phone(std::string_view agent);
// Returns the user agent for a shared fetch. Apps disagree about whether tablets and bots are phones, so
// those get a stock agent. Otherwise they could store a phone's page for computers, or the reverse.
std::string_view plainly_of_its_kind(std::string_view agent);

}  // namespace herdless::policy
