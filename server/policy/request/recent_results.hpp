#pragma once

#include "http/text/hash.hpp"
#include "policy/routing/route.hpp"

namespace herdless::policy {

// Remembers what a route's patterns said about recent texts of up to `Longest` bytes. Visitors send the same
// few cookie names and Accept values, so a hit rarely has to match any pattern. It never allocates.
template <typename Result, size_t Longest, size_t Count>
class RecentResults {
 public:
  // The route must be one of a Routes, since only those never change. The result of `work_out` must depend on
  // nothing but the route and the text.
  template <typename WorkOut>
  Result get(const Route& route, std::string_view text, const WorkOut& work_out) {
    if (text.size() > Longest) return work_out();
    Slot& slot = slots_[(http::keyed_hash(text) + route.serial) % Count];
    if (slot.serial != route.serial || std::string_view(slot.text.data(), slot.size) != text) {
      slot.result = work_out();
      slot.serial = route.serial;
      slot.size = text.copy(slot.text.data(), Longest);
    }
    return slot.result;
  }

 private:
  struct Slot {
    uint64_t serial = 0;
    size_t size = 0;
    Result result{};
    std::array<char, Longest> text{};
  };

  std::array<Slot, Count> slots_{};
};

}  // namespace herdless::policy
