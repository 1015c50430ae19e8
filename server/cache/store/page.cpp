#include "cache/store/page.hpp"

#include <algorithm>
#include <set>

#include "http/text/hash.hpp"

namespace herdless::cache {
namespace {

using policy::VariantMatcher;

// A page's share of the shard's buckets, and of the memory of evicted pages.
constexpr size_t index_bytes = 32;

template <typename Item>
void push_newest(std::vector<Item>& items, Item item, size_t limit) {
  if (items.size() >= limit) items.resize(limit - 1);
  items.insert(items.begin(), std::move(item));
}

// Headers, passwords and addresses can have any number of values. A copy that is the only one for its values
// never displaces a copy of another kind. Of such copies, those that no second request has used may take a
// quarter of max_variants. So a flood of new values displaces neither the plain copies nor those for a header
// that every visitor has.
bool make_room_for(const Entry& entry, std::vector<EntryPtr>& entries, size_t max_variants) {
  const auto values_of = [](const Entry& each) {
    return policy::audience::personal_values_in(each.answer().vary, each.answer().values);
  };
  if (entries.size() < (max_variants + 3) / 4) return true;
  std::multiset<std::string> all{values_of(entry)};
  for (const EntryPtr& each : entries) all.insert(values_of(*each));
  const auto is_lone = [&](const Entry& each) {
    return !each.answer().is_plain() && all.count(values_of(each)) == 1;
  };
  const auto kind_rank = [&](const Entry& each) {
    return is_lone(each) ? 2 : each.answer().is_plain() ? 0 : 1;
  };
  const auto is_on_trial = [&](const Entry& each) { return is_lone(each) && !each.was_reused(); };
  std::vector<size_t> on_trial;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (is_on_trial(*entries[i])) on_trial.push_back(i);
  }
  if (is_on_trial(entry) && on_trial.size() >= (max_variants + 3) / 4) {
    // The choice is random. If the oldest went, values that come in turn would each go just before their
    // second request.
    const size_t place = on_trial[http::keyed_hash(concat(entry.serial)) % on_trial.size()];
    entries.erase(entries.begin() + static_cast<ptrdiff_t>(place));
  }
  // The entry with the highest rank is removed first.
  const auto rank = [&](const EntryPtr& each) { return is_on_trial(*each) ? 3 : kind_rank(*each); };
  // Anyone can invent values for a header in the key, so the copy for requests without any goes last.
  const auto order = [&](const EntryPtr& each) {
    return std::pair(rank(each), each->answer().values.find_first_not_of('\r') != std::string_view::npos);
  };
  while (entries.size() >= max_variants) {
    const auto victim = std::ranges::max_element(entries.rbegin(), entries.rend(), {}, order);
    if (rank(*victim) < kind_rank(entry)) return false;
    entries.erase(victim.base() - 1);
  }
  return true;
}

// A page that was warmed before any visitor came is for every network, and one network's copy does not
// replace it.
bool is_left_for_other_networks(const Answer& old, const Answer& newer) {
  namespace audience = policy::audience;
  return policy::vary_lists(old.vary, audience::headers) &&
         !policy::vary_lists(old.vary, audience::network) &&
         !audience::value_in(newer.vary, newer.values, audience::network).empty() &&
         audience::is_html(old.vary) == audience::is_html(newer.vary);
}

}  // namespace

const Page::Activity Page::no_activity;

std::unique_ptr<Page> Page::make(std::string_view key) {
  return std::unique_ptr<Page>(new (Tail{key.size()}) Page(key));
}

const EntryPtr* Page::find_entry(const policy::Request& request) const {
  VariantMatcher matches(request);
  for (const EntryPtr& entry : entries()) {
    const Answer answer = entry->answer();
    if (answer.rules == request.route->rules && matches(answer.vary, answer.values)) return &entry;
  }
  return nullptr;
}

void Page::put_entry(const policy::Request& request, EntryPtr entry, size_t max_variants) {
  VariantMatcher matches(request);
  replace_entries([&](const EntryPtr& old) {
    const Answer answer = old->answer();
    return matches(answer.vary, answer.values) && !is_left_for_other_networks(answer, entry->answer())
               ? nullptr
               : old;
  });
  put_entry(std::move(entry), max_variants);
}

void Page::put_entry(EntryPtr entry, size_t max_variants) {
  std::vector<EntryPtr> all = copy_entries();
  const Answer answer = entry->answer();
  std::erase_if(all, [&](const EntryPtr& old) { return old->answer().has_variant_of(answer); });
  if (make_room_for(*entry, all, max_variants)) all.insert(all.begin(), std::move(entry));
  // A program that accepts anything gets the first that fits, and would rather have data than HTML.
  if (all.size() > 1)
    std::stable_partition(all.begin(), all.end(), [](const EntryPtr& each) {
      return !policy::audience::is_html(each->answer().vary);
    });
  set_entries(std::move(all));
  forget_public();
}

void Page::replace_entries(const std::function<EntryPtr(const EntryPtr&)>& replacement) {
  if (only_entry_) {
    only_entry_ = replacement(only_entry_);
    return;
  }
  std::vector<EntryPtr> all = copy_entries();
  for (EntryPtr& entry : all) entry = replacement(entry);
  std::erase(all, nullptr);
  set_entries(std::move(all));
}

void Page::remove_entries(const policy::Request& request) {
  VariantMatcher matches(request);
  replace_entries([&](const EntryPtr& entry) {
    return matches(entry->answer().vary, entry->answer().values) ? nullptr : entry;
  });
}

void Page::set_entries(std::vector<EntryPtr> all) {
  only_entry_ = all.size() == 1 ? all.front() : nullptr;
  if (all.size() > 1) {
    // Once there is an Activity, vary() is what it says.
    if (!activity_) activity().vary = all.front()->answer().vary;
    activity_->entries = std::move(all);
  } else if (activity_) {
    activity_->entries = std::vector<EntryPtr>();
  }
}

std::string_view Page::vary() const {
  if (activity_) return activity_->vary;
  return only_entry_ ? only_entry_->answer().vary : std::string_view();
}

void Page::learn_vary(std::string_view vary) {
  if (activity().vary == vary) return;
  activity_->vary = vary;
  const std::vector<FlightPtr>& flights = activity_->flights;
  for (const FlightPtr& flight : flights) {
    if (!flight->is_public)
      flight->variant = {std::string(vary), policy::variant_values(flight->request, vary)};
    for (const FlightPtr& earlier : std::span(flights.data(), &flight)) {
      if (earlier->is_joinable() && earlier->variant == flight->variant) flight->close();
    }
  }
}

FlightPtr Page::find_flight(const policy::Request& request) const {
  VariantMatcher matches(request);
  for (const FlightPtr& flight : current().flights) {
    if (flight->is_joinable() && flight->request.route->rules == request.route->rules &&
        matches(flight->variant))
      return flight;
  }
  return nullptr;
}

bool Page::has_flight_without_head() const {
  return std::ranges::any_of(current().flights,
                             [](const FlightPtr& each) { return awaits_head(each->step()); });
}

size_t Page::joinable_flight_count(bool are_plain) const {
  return static_cast<size_t>(std::ranges::count_if(current().flights, [&](const FlightPtr& each) {
    return each->is_joinable() &&
           policy::audience::is_plain(each->variant.vary, each->variant.values) == are_plain;
  }));
}

size_t Page::waiter_count() const {
  size_t count = 0;
  for (const FlightPtr& flight : current().flights) count += flight->reader_count();
  return count;
}

bool Page::holds(const Flight& flight) const {
  return std::ranges::count(current().flights, &flight, [](const FlightPtr& held) { return held.get(); }) > 0;
}

void Page::add_flight(const FlightPtr& flight) {
  if (find_flight(flight->request)) flight->close();
  activity().flights.push_back(flight);
  give_turns();
}

void Page::remove_flight(const Flight& flight) {
  std::erase_if(activity().flights, [&](const FlightPtr& held) { return held.get() == &flight; });
  give_turns();
}

void Page::set_probe(bool has_one) {
  activity().has_probe = has_one;
  give_turns();
}

void Page::give_turns() {
  for (const FlightPtr& other : activity_->flights) {
    if (other->step() == Step::awaiting_turn && !must_wait(*other)) other->move_to(Step::consulting);
  }
}

void Page::confirm_variant(Flight& flight, const policy::Variant& variant, bool is_public) {
  flight.variant = variant;
  flight.is_public = is_public;
  learn_vary(variant.vary);
  if (!flight.is_joinable()) return;
  for (const FlightPtr& other : activity_->flights) {
    if (other.get() != &flight && other->variant == variant) other->close();
  }
}

bool Page::must_wait(const Flight& flight) const {
  constexpr ptrdiff_t max_renders = 2;
  VariantMatcher matches(flight.request);
  const auto is_rival = [&](const FlightPtr& other) {
    return other->is_overtaken() && matches(other->variant);
  };
  return std::ranges::count_if(activity_->flights, is_rival) + (has_probe() ? 1 : 0) >= max_renders;
}

void Page::supersede_earlier(const Flight& flight) {
  for (const FlightPtr& other : activity_->flights) {
    if (other.get() == &flight) return;
    if (other->is_overtaken() && other->variant == flight.variant) other->close(JoinState::superseded);
  }
}

const Marker* Page::find_marker(std::string_view partition, Time now) const {
  const auto found = std::ranges::find(current().markers, partition, &Marker::partition);
  return found != current().markers.end() && now < found->until ? &*found : nullptr;
}

void Page::set_marker(Marker marker, size_t max_variants) {
  clear_marker(marker.partition);
  push_newest(activity().markers, std::move(marker), max_variants);
}

void Page::forget_public() {
  if (activity_) activity_->public_until = Time::min();
}

void Page::clear_marker(std::string_view partition) {
  if (!activity_) return;
  forget_public();
  std::erase_if(activity_->markers, [&](const Marker& marker) { return marker.partition == partition; });
}

const Backoff* Page::find_backoff(const policy::Request& request, Time now) const {
  VariantMatcher matches(request);
  for (const Backoff& backoff : current().backoffs) {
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

const Refusals* Page::find_refusals(std::string_view partition, Time now) const {
  const auto found = std::ranges::find(current().refusals, partition, &Refusals::partition);
  return found != current().refusals.end() && now < found->until() ? &*found : nullptr;
}

Refusals& Page::edit_refusals(const std::string& partition, Time now, size_t max_variants) {
  if (find_refusals(partition, now) == nullptr) {
    clear_refusals(partition);
    push_newest(activity().refusals, Refusals(partition), max_variants);
  }
  return *std::ranges::find(activity_->refusals, partition, &Refusals::partition);
}

void Page::clear_refusals(std::string_view partition) {
  if (activity_)
    std::erase_if(activity_->refusals, [&](const Refusals& each) { return each.partition == partition; });
}

void Page::drop_expired(Time now) {
  replace_entries(
      [&](const EntryPtr& entry) { return entry->freshness.is_worthless(now) ? nullptr : entry; });
  if (!activity_) return;
  if (!was_public(now)) forget_public();
  std::erase_if(activity_->markers, [&](const Marker& marker) { return now >= marker.until; });
  std::erase_if(activity_->backoffs,
                [&](const Backoff& backoff) { return now >= backoff.retry_at + Backoff::memory; });
  std::erase_if(activity_->refusals, [&](const Refusals& refusals) { return now >= refusals.until(); });
}

bool Page::has_notes() const {
  return (!current().markers.empty() || !current().backoffs.empty() || !current().refusals.empty() ||
          was_public(Time::min()));
}

void Page::drop_notes() {
  if (!activity_) return;
  activity_->markers.clear();
  activity_->backoffs.clear();
  activity_->refusals.clear();
}

void Page::drop_all_but_flights() {
  set_entries({});
  drop_notes();
  forget_public();
}

bool Page::is_evictable() const {
  if (entries().empty()) return has_notes();
  // Only a large body can be in use elsewhere. The size is tested first, since reading the entries is slower.
  return size_ < Body::file_threshold ||
         !std::ranges::all_of(entries(), [](const EntryPtr& entry) { return entry->is_pinned(); });
}

bool Page::settle() {
  if (activity_ && activity_->entries.empty() && activity_->flights.empty() && !has_notes() && !has_probe())
    activity_.reset();
  Duration render_time{};
  size_t bytes = footprint();
  for (const EntryPtr& entry : entries()) {
    render_time = std::max(render_time, entry->freshness.delta);
    bytes += entry->footprint();
  }
  for (const Refusals& refusals : current().refusals) bytes += refusals.kept_bytes();
  for (const Backoff& backoff : current().backoffs) bytes += backoff.notice ? backoff.notice->footprint() : 0;
  standing.set_price(render_time, bytes);
  size_ = static_cast<uint32_t>(std::min<size_t>(bytes, UINT32_MAX));
  return activity_ || only_entry_;
}

size_t Page::footprint() const {
  size_t bytes = heap_size(sizeof(Page) + key_size_) + index_bytes + (tag_links ? tag_links->footprint() : 0);
  if (!activity_) return bytes;
  const Activity& own = *activity_;
  bytes += heap_size(sizeof(Activity)) + heap_size(own.vary) + heap_size(own.entries) +
           heap_size(own.flights) + heap_size(own.markers) + heap_size(own.backoffs) +
           heap_size(own.refusals);
  for (const Refusals& each : own.refusals) bytes += each.footprint();
  for (const Marker& each : own.markers) bytes += heap_size(each.partition) + heap_size(each.cause.culprit);
  for (const Backoff& each : own.backoffs)
    bytes += heap_size(each.variant.vary) + heap_size(each.variant.values);
  return bytes;
}

Page::Activity& Page::activity() {
  if (!activity_) activity_ = std::make_unique<Activity>(Activity{std::string(vary()), {}, {}, {}, {}, {}});
  return *activity_;
}

}  // namespace herdless::cache
