#pragma once

#include <memory>

#include "cache/body.hpp"
#include "policy/freshness.hpp"
#include "policy/shared_fetch.hpp"

namespace herdless::cache {

// A head that may be shared, and with whom.
struct Answer {
  std::string head;  // serialised once, without framing or Age
  policy::Variant variant;
  int status = 200;
  bool is_public = false;
  bool from_credentials = false;  // the origin may refuse it to a stranger
  std::string tags;               // as http::tags_of() gives them
  uint64_t rules = 0;             // policy::Route::rules, when it was fetched

  bool matches(const policy::Request& request) const {
    return rules == request.route->rules && policy::variant_values(request, variant.vary) == variant.values;
  }
  bool may_go_to(const policy::Request& request) const { return is_public || !request.is_personal(); }
  size_t heap_bytes() const {
    return heap_size(head) + heap_size(variant.vary) + heap_size(variant.values) + heap_size(tags);
  }
};

// A complete answer. It never changes: a refresh makes a new one, which may keep the body.
struct Entry {
  Entry(Memory& memory, Answer shared, BodyPtr bytes, const policy::Freshness& times,
        uint64_t id_in_fleet = 0)
      : answer(std::move(shared)),
        body(std::move(bytes)),
        freshness(times),
        shared_id(id_in_fleet),
        charge(memory, shared_size<Entry> + answer.heap_bytes()) {}

  Answer answer;
  BodyPtr body;
  policy::Freshness freshness;
  uint64_t shared_id;  // of its copy in the fleet, or 0
  Charge charge;
  uint64_t serial = ++last_serial;  // tells the snapshot which entries it has

 private:
  static inline std::atomic<uint64_t> last_serial{0};
};

using EntryPtr = std::shared_ptr<const Entry>;

}  // namespace herdless::cache
