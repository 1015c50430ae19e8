#pragma once

#include <deque>
#include <set>

#include "advice/traits.hpp"

namespace herdless::advice {

// Remembers the cookies that the app gives to visitors who arrive without any. An app that gives everyone a
// session is rarely asked for a file without one, so only this tells a stranger's request from a member's.
class StrangerSessions {
 public:
  void add(const http::RequestHead& request, const Traits& traits, const http::ResponseHead& answer);

  const std::set<std::string>& cookie_names() const { return names_; }
  // Whether each of the request's cookies is a third party's, or has a value that the app gave to a stranger.
  bool is_from_a_stranger(const Traits& traits) const;

 private:
  std::set<std::string> names_;
  std::set<uint32_t> values_;   // digests
  std::deque<uint32_t> order_;  // of the values, the oldest first
};

}  // namespace herdless::advice
