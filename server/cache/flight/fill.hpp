#pragma once

#include "cache/flight/address_search.hpp"
#include "cache/object/outline.hpp"
#include "cache/object/record.hpp"
#include "cache/store/store.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::cache {

// The final head of an origin's answer, without hop-by-hop fields.
struct Arrival {
  http::ResponseHead head;
  std::optional<uint64_t> length;
  Time sent_at;
  Time now;
  http::Date today;
};

// The producer's side of a flight: what each thing that the origin does means for the cache and for the
// readers. However it ends, the flight leaves the table and every reader is told. Used by one thread.
class Fill {
 public:
  Fill(Store& store, FlightPtr flight);
  Fill(Fill&&) noexcept = default;
  Fill& operator=(Fill&&) = delete;
  ~Fill();

  Flight& flight() const { return *flight_; }
  const FlightPtr& shared_flight() const { return flight_; }
  Step step() const { return flight_->step(); }
  Settings settings() const { return store_.settings(); }

  // For a page that a tier may give. It lasts until queue().
  void count_purges_from_now();
  // No tier has the page.
  void queue();
  // Call it just before the origin is asked. Purges count against the flight from then on.
  void begin();
  http::RequestHead origin_request() const;
  // If that ends the flight as unshared or failed, the answer is for the request that caused it. Where it was
  // a 304, `arrival.head` has then become the whole head, for the body of `previous`.
  void take_head(Arrival& arrival, Random& random);
  // Set by take_head() for a large file. The caller then sees to the slices, and appends only its text.
  const std::optional<Outline>& outline() const { return outline_; }
  void append(std::string_view data, bool last, Time now, Random& random);
  // Ends the flight with an entry that another node made, and that purges may have overtaken already.
  void take_record(const Record& record, Opening::Source source, Overtaken already, Time now);
  // Stores another node's stale copy, for the readers to fall back on. The flight goes on.
  void keep_for_failure(Record record, const policy::Freshness& times, uint64_t shared_id);
  // Ends it with the page by which the origin told another node of an outage.
  void take_notice(const Record& record, Time now, Random& random);
  void fail(int status, Time now, Random& random);
  // Ends a flight for a cause that says nothing about the page, so no back-off follows.
  void give_up(int status, policy::Reason reason);

  // For a flight that is still queued. Ends it if no client is waiting and no refresh depends on it.
  bool drop_if_unwanted();

  // Takes the flight out of the table. Its readers still get the rest.
  void stop_storing(policy::Reason reason, Time now);
  // The readers finish, and nothing is stored.
  void detach();
  void set_shared_id(uint64_t id) { shared_id_ = id; }
  const EntryPtr& stored() const { return stored_; }
  // Also where it came too late to be stored.
  const EntryPtr& made() const { return made_; }

  const EntryPtr& notice() const { return notice_; }
  // Whether the answer may have been down to who asked.
  bool was_refused() const { return policy::may_depend_on_asker(status_); }
  bool was_refused_to_all() const { return was_refused_to_all_; }
  bool displaced_a_variant() const { return displaced_a_variant_; }
  Broadcast::Pace pace() const {
    return flight_->pace(store_.memory().exceeded() || store_.relayed().exceeded());
  }

 private:
  // Where a whole answer goes.
  enum class Destination { entry, asker, notice };

  // True if it is the same for everyone.
  bool note_refusal(int status, Time now, Random& random);
  // Whether a stranger's refresh has met a page that only a member could fetch.
  bool was_only_for_members() const;
  void end_unshared(const policy::Cause& cause, const std::function<void(Page&)>& change);
  void learn_that_unshareable(Page& page, const policy::Cause& cause, Time now) const;
  void put_entry(Page& page, const EntryPtr& entry);
  void back_off(Page& page, int status, Time now, Random& random) const;
  void end_with_notice(const EntryPtr& notice, Time now, Random& random);
  size_t largest_kept() const;
  std::optional<Outline> outline_for(const Arrival& arrival, Random& random) const;
  void open(Arrival& arrival, const policy::Verdict& verdict, bool revalidated);
  bool is_previous_purged() const;
  void close_to_others();
  EntryPtr whole_answer(Time now, Random& random) const;
  Overtaken overtaken() const;
  // Gives Opening::outdated_after.
  uint64_t confirm_in_table(const Answer& answer);
  bool borrow(size_t size);
  bool keep(std::string_view data);
  // Gives the cause that the readers are told.
  policy::Cause leave_unstored(policy::Reason reason, Time now);

  void store(const EntryPtr& entry);
  // Removes the flight from its page, and applies `change` unless what it learned is out of date.
  void leave_table(const std::function<void(Page&)>& change);
  void mark(Page& page, Marker::Kind kind, const policy::Cause& cause, Time now) const;

  Store& store_;
  FlightPtr flight_;
  EntryPtr validated_;  // the copy that a 304 may confirm
  Destination destination_ = Destination::entry;
  int status_ = 0;  // of the origin's answer
  bool displaced_a_variant_ = false;
  bool was_refused_to_all_ = false;
  bool was_overtaken_at_head_ = false;
  std::shared_ptr<const Opening> opening_;
  policy::Lifetime lifetime_;
  std::optional<uint64_t> length_;
  std::optional<Outline> outline_;
  std::unique_ptr<AddressSearch> search_;
  Time sent_at_;
  Body::Growing body_;
  BodyPtr body_given_up_;  // until the readers have passed it
  uint64_t shared_id_ = 0;
  Overtaken overtaken_already_ = Overtaken::no;
  EntryPtr notice_;
  EntryPtr made_;
  EntryPtr stored_;
};

}  // namespace herdless::cache
