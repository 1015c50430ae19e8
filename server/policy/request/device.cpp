#include "policy/request/device.hpp"

#include <algorithm>

namespace herdless::policy {
namespace {

bool mentions(std::string_view agent, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return agent.find(word) != std::string_view::npos; });
}

}  // namespace

bool is_phone(std::string_view agent) {
  return mentions(agent, {"Mobi", "iPhone", "Opera Mini"}) && !mentions(agent, {"iPad", "Tablet"});
}

std::string_view plainly_of_its_kind(std::string_view agent) {
  if (is_phone(agent))
    return mentions(agent, {"Mobile"}) && mentions(agent, {"iPhone", "Android"}) ? agent : stock_phone;
  const bool is_computer = mentions(agent, {"(Windows NT", "(Macintosh", "(X11"}) &&
                           !mentions(agent, {"Mobi", "Android", "iPad", "Tablet", "Silk", "Kindle"});
  return is_computer ? agent : stock_computer;
}

}  // namespace herdless::policy
