#include "cache/page.hpp"

#include <algorithm>

namespace herdless::cache {
namespace {

// A node of the shard's hash table, and its share of the buckets.
constexpr size_t index_bytes = heap_size(40) + 16;

// A page's variants nearly always share one Vary, so the request's values are worked out once.
class VariantMatcher {
 public:
  explicit VariantMatcher(const policy::Request& request) : request_(request) {}

  bool operator()(const policy::Variant& variant) {
    if (variant.vary.empty()) return variant.values == request_.partition;
    if (own_.vary != variant.vary) own_ = {variant.vary, policy::variant_values(request_, variant.vary)};
    return own_.values == variant.values;
  }

 private:
  const policy::Request& request_;
  policy::Variant own_;
};

template <typename Item>
void push_newest(std::vector<Item>& items, Item item, size_t limit) {
  if (items.size() >= limit) items.resize(limit - 1);
  items.insert(items.begin(), std::move(item));
}

}  // namespace

const EntryPtr* Page::find_entry(const policy::Request& request) const {
  VariantMatcher matches(request);
  for (const EntryPtr& entry : entries_) {
    if (entry->answer.rules == request.route->rules && matches(entry->answer.variant)) return &entry;
  }
  return nullptr;
}

void Page::put_entry(const policy::Request& request, EntryPtr entry, size_t max_variants) {
  remove_entries(request);
  push_newest(entries_, std::move(entry), max_variants);
}

void Page::put_entry(EntryPtr entry, size_t max_variants) {
  std::erase_if(entries_, [&](const EntryPtr& old) { return old->answer.variant == entry->answer.variant; });
  push_newest(entries_, std::move(entry), max_variants);
}

void Page::replace_entries(const std::function<EntryPtr(const EntryPtr&)>& replacement) {
  for (EntryPtr& entry : entries_) entry = replacement(entry);
  std::erase(entries_, nullptr);
}

void Page::remove_entries(const policy::Request& request) {
  VariantMatcher matches(request);
  std::erase_if(entries_, [&](const EntryPtr& entry) { return matches(entry->answer.variant); });
}

std::string_view Page::vary() const {
  if (activity_) return activity_->vary;
  return entries_.empty() ? std::string_view() : entries_.front()->answer.variant.vary;
}

void Page::learn_vary(std::string_view vary) {
  if (activity().vary == vary) return;
  activity_->vary = vary;
  std::vector<FlightPtr>& flights = activity_->flights;
  for (const FlightPtr& flight : flights) {
    if (!flight->is_public)
      flight->variant = {std::string(vary), policy::variant_values(flight->request, vary)};
  }
  for (auto flight = flights.begin(); flight != flights.end(); ++flight) {
    (*flight)->joinable &= std::none_of(flights.begin(), flight, [&](const FlightPtr& earlier) {
      return earlier->joinable && earlier->variant == (*flight)->variant;
    });
  }
}

FlightPtr Page::find_flight(const policy::Request& request) const {
  if (!activity_) return nullptr;
  VariantMatcher matches(request);
  for (const FlightPtr& flight : activity_->flights) {
    if (flight->joinable && flight->request.route->rules == request.route->rules && matches(flight->variant))
      return flight;
  }
  return nullptr;
}

size_t Page::waiter_count() const {
  size_t count = 0;
  for (size_t i = 0; i < flight_count(); ++i) count += activity_->flights[i]->reader_count();
  return count;
}

bool Page::holds(const Flight& flight) const {
  return activity_ && std::any_of(activity_->flights.begin(), activity_->flights.end(),
                                  [&](const FlightPtr& held) { return held.get() == &flight; });
}

void Page::add_flight(const FlightPtr& flight) {
  flight->joinable = !find_flight(flight->request);
  activity().flights.push_back(flight);
}

void Page::remove_flight(const Flight& flight) {
  std::erase_if(activity().flights, [&](const FlightPtr& held) { return held.get() == &flight; });
}

void Page::confirm_variant(Flight& flight, const policy::Variant& variant, bool is_public) {
  flight.variant = variant;
  flight.is_public = is_public;
  learn_vary(variant.vary);
  if (!flight.joinable) return;
  for (const FlightPtr& other : activity_->flights) {
    if (other.get() != &flight && other->variant == variant) other->joinable = false;
  }
}

void Page::detach_flights_if(const std::function<bool(Flight&)>& outdated) {
  if (activity_)
    std::erase_if(activity_->flights, [&](const FlightPtr& flight) { return outdated(*flight); });
}

const Marker* Page::find_marker(std::string_view partition, Time now) const {
  if (!activity_) return nullptr;
  for (const Marker& marker : activity_->markers) {
    if (marker.partition == partition && now < marker.until) return &marker;
  }
  return nullptr;
}

void Page::set_marker(Marker marker, size_t max_variants) {
  clear_marker(marker.partition);
  push_newest(activity().markers, std::move(marker), max_variants);
}

void Page::clear_marker(std::string_view partition) {
  if (!activity_) return;
  std::erase_if(activity_->markers, [&](const Marker& marker) { return marker.partition == partition; });
}

const Backoff* Page::find_backoff(const policy::Request& request, Time now) const {
  if (!activity_) return nullptr;
  VariantMatcher matches(request);
  for (const Backoff& backoff : activity_->backoffs) {
    if (now < backoff.retry_at + Backoff::memory && matches(backoff.variant)) return &backoff;
  }
  return nullptr;
}

void Page::set_backoff(const policy::Request& request, Backoff backoff, size_t max_variants) {
  clear_backoff(request);
  push_newest(activity().backoffs, std::move(backoff), max_variants);
}

void Page::clear_backoff(const policy::Request& request) {
  if (!activity_) return;
  VariantMatcher matches(request);
  std::erase_if(activity_->backoffs, [&](const Backoff& backoff) { return matches(backoff.variant); });
}

void Page::drop_expired(Time now) {
  std::erase_if(entries_, [&](const EntryPtr& entry) { return entry->freshness.is_worthless(now); });
  if (!activity_) return;
  std::erase_if(activity_->markers, [&](const Marker& marker) { return now >= marker.until; });
  std::erase_if(activity_->backoffs,
                [&](const Backoff& backoff) { return now >= backoff.retry_at + Backoff::memory; });
}

void Page::drop_all_but_flights() {
  entries_ = {};
  if (!activity_) return;
  activity_->markers.clear();
  activity_->backoffs.clear();
}

bool Page::is_evictable() const {
  return !entries_.empty() || (activity_ && (!activity_->markers.empty() || !activity_->backoffs.empty()));
}

bool Page::settle() {
  if (activity_ && activity_->flights.empty() && activity_->markers.empty() && activity_->backoffs.empty()) {
    activity_.reset();
  }
  size_t bytes = heap_size(sizeof(Page)) + index_bytes + heap_size(key_) + heap_size(entries_);
  if (activity_) {
    bytes += heap_size(sizeof(Activity)) + heap_size(activity_->vary) + heap_size(activity_->flights) +
             heap_size(activity_->markers) + heap_size(activity_->backoffs);
    for (const Marker& marker : activity_->markers)
      bytes += heap_size(marker.partition) + heap_size(marker.cause.culprit);
    for (const Backoff& backoff : activity_->backoffs) {
      bytes += heap_size(backoff.variant.vary) + heap_size(backoff.variant.values);
    }
  }
  charge_.set(bytes);
  return activity_ || !entries_.empty();
}

Page::Activity& Page::activity() {
  if (!activity_) activity_ = std::make_unique<Activity>(Activity{std::string(vary()), {}, {}, {}});
  return *activity_;
}

}  // namespace herdless::cache
