#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cache/flight/flight.hpp"
#include "cache/store/popularity.hpp"
#include "cache/store/refusals.hpp"
#include "cache/store/tag_index.hpp"

namespace herdless::cache {

// What the last answer showed about a page that has no entry.
struct Marker {
  enum class Kind {
    unshareable,  // waiting for a shared fetch would be of no use
    too_large,    // a range must go to the origin
    is_public,    // requests with credentials may share a flight
    shareable,    // whatever its family is like, a clean fetch is worth making
  };
  static constexpr Duration lifetime = 10s;
  // The lifetime of `shareable`, which must last until a quiet page's next visitor.
  static constexpr Duration long_lifetime = 10min;

  std::string partition;
  Kind kind = Kind::unshareable;
  policy::Cause cause;
  Time until;

  // The requests that an unshareable answer says something about, until others have had one too. Its cause
  // may have been something that a shared fetch drops, or it may have been a challenge for one bot.
  struct Scope {
    static constexpr size_t any_agent = 0;

    bool needs_extras = false;
    size_t agent = any_agent;

    bool operator==(const Scope&) const = default;
    void widen(const Scope& other) {
      needs_extras &= other.needs_extras;
      if (agent != other.agent) agent = any_agent;
    }
    bool covers(const policy::Request& request) const {
      return (!needs_extras || request.has_extras()) &&
             (agent == any_agent || agent == request.asker().agent);
    }
  } scope = {};
};

struct Backoff {
  // A failure this long after the last is not "in a row".
  static constexpr Duration memory = 2min;

  policy::Variant variant;
  int failures = 0;
  int status = 0;
  Time retry_at;
  // A 503 is also how nginx limits one client, so while all failures went to one user agent, another agent
  // may try.
  std::optional<size_t> only_agent;
  EntryPtr notice = nullptr;  // the origin's own page, where there may be no copy to serve
};

// All that the cache holds for one key. The lock of its shard guards it.
class Page : public WithTail<Page> {
 public:
  static std::unique_ptr<Page> make(std::string_view key);
  Page(const Page&) = delete;
  Page& operator=(const Page&) = delete;

  std::string_view key() const { return {tail(), key_size_}; }

  // The newest entry comes first, except that HTML comes after the other types.
  std::span<const EntryPtr> entries() const {
    return only_entry_ ? std::span(&only_entry_, 1) : std::span(current().entries);
  }
  std::vector<EntryPtr> copy_entries() const { return {entries().begin(), entries().end()}; }
  const EntryPtr* find_entry(const policy::Request& request) const;
  // Replaces every entry that this request would have found. Past the limit, another variant is removed.
  void put_entry(const policy::Request& request, EntryPtr entry, size_t max_variants);
  // Replaces the entry of the same variant.
  void put_entry(EntryPtr entry, size_t max_variants);
  void remove_entries(const policy::Request& request);
  // A null result removes the entry.
  void replace_entries(const std::function<EntryPtr(const EntryPtr&)>& replacement);

  // The Vary of the latest shareable head.
  std::string_view vary() const;
  void learn_vary(std::string_view vary);

  FlightPtr find_flight(const policy::Request& request) const;
  size_t flight_count() const { return current().flights.size(); }
  size_t joinable_flight_count(bool are_plain) const;
  bool has_flight_without_head() const;
  size_t waiter_count() const;
  bool holds(const Flight& flight) const;
  void add_flight(const FlightPtr& flight);
  void remove_flight(const Flight& flight);
  // Records a head's real variant, and closes the flights that turn out to duplicate another.
  void confirm_variant(Flight& flight, const policy::Variant& variant, bool is_public);
  // Whether two renders that it cannot join are still under way, so that it must wait for one to end.
  bool must_wait(const Flight& flight) const;
  // Keeps the overtaken renders that began before this one from replacing its entry.
  void supersede_earlier(const Flight& flight);

  // Whether a request is on its way untouched, to find out what the page is like.
  bool has_probe() const { return current().has_probe; }
  void set_probe(bool has_one);

  const Marker* find_marker(std::string_view partition, Time now) const;
  void set_marker(Marker marker, size_t max_variants);
  void clear_marker(std::string_view partition);

  // Whether the page last said `public`. This is remembered for a while after a purge has removed its entry.
  bool was_public(Time now) const { return now < current().public_until; }
  void remember_public(Time seen_at) { activity().public_until = seen_at + 1min; }

  const Backoff* find_backoff(const policy::Request& request, Time now) const;
  void set_backoff(const policy::Request& request, Backoff backoff, size_t max_variants);
  void clear_backoff(const policy::Request& request);

  const Refusals* find_refusals(std::string_view partition, Time now) const;
  Refusals& edit_refusals(const std::string& partition, Time now, size_t max_variants);
  void clear_refusals(std::string_view partition);

  void drop_expired(Time now);
  // Notes are markers, back-offs, refusals and `public_until`.
  bool has_notes() const;
  // A purge calls this, and keeps `public_until`.
  void drop_notes();
  void drop_all_but_flights();
  bool is_evictable() const;
  // Tidies up after a change. Returns false if nothing is left.
  bool settle();
  // This leaves out its entries and flights, which count themselves.
  size_t footprint() const;
  // This includes its entries, as of the last settle().
  size_t size() const { return size_; }

  std::unique_ptr<Page> next_in_bucket;
  Standing standing;
  uint64_t purges_seen : 63 = 0;  // the purge log's head when its entries were last checked
  bool has_odd_key : 1 = false;
  std::unique_ptr<TagIndex::Links> tag_links;

 private:
  // Most pages have none of this most of the time.
  struct Activity {
    std::string vary;
    std::vector<EntryPtr> entries;  // unless there is only one
    std::vector<FlightPtr> flights;
    std::vector<Marker> markers;
    std::vector<Backoff> backoffs;
    std::vector<Refusals> refusals;
    Time public_until = Time::min();
    bool has_probe = false;
  };
  explicit Page(std::string_view key) : key_size_(static_cast<uint32_t>(key.copy(tail(), key.size()))) {}
  void set_entries(std::vector<EntryPtr> all);
  void give_turns();
  void forget_public();
  // This makes the Activity if there is none.
  Activity& activity();
  const Activity& current() const { return activity_ ? *activity_ : no_activity; }

  static const Activity no_activity;
  uint32_t key_size_;
  uint32_t size_ = 0;
  EntryPtr only_entry_;
  std::unique_ptr<Activity> activity_;
};

}  // namespace herdless::cache
