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

inline bool is_phone(std::string_view agent) {
  return http::contains_any(agent, {"Mobi", "iPhone", "Opera Mini"}) &&
         !http::contains_any(agent, {"iPad", "Tablet"});
}

// Returns the user agent for a shared fetch. Apps disagree about whether tablets and bots are phones, so
// those get a stock agent. Otherwise they could store a phone's page for computers, or the reverse.
inline std::string_view agent_for_shared_fetch(std::string_view agent) {
  if (is_phone(agent))
    return http::contains_any(agent, {"Mobile"}) && http::contains_any(agent, {"iPhone", "Android"})
               ? agent
               : stock_phone;
  const bool is_computer =
      http::contains_any(agent, {"(Windows NT", "(Macintosh", "(X11"}) &&
      !http::contains_any(agent, {"Mobi", "Android", "iPad", "Tablet", "Silk", "Kindle"});
  return is_computer ? agent : stock_computer;
}

}  // namespace herdless::policy
