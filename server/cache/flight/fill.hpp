#pragma once

#include "cache/flight/address_search.hpp"
#include "cache/flight/judge.hpp"
#include "cache/object/outline.hpp"
#include "cache/object/record.hpp"
#include "cache/store/store.hpp"

namespace herdless::cache {

// The producer's side of a flight. It applies each thing that the origin does to the cache and the readers.
// However the flight ends, it leaves the table and every reader is told. One thread uses a fill.
class Fill {
 public:
  Fill(Store& store, FlightPtr flight) : store_(store), flight_(std::move(flight)) {}
  Fill(Fill&&) noexcept = default;
  Fill& operator=(Fill&&) = delete;
  ~Fill();

  Flight& flight() const { return *flight_; }
  const FlightPtr& shared_flight() const { return flight_; }
  Step step() const { return flight_->step(); }
  Settings settings() const { return store_.settings(); }

  // A tier calls this before it looks for the page. queue() undoes it.
  void count_purges_from_now() { flight_->began_after = store_.purges().head(); }
  // No tier has the page.
  void queue();
  // Call this just before the origin is asked. Purges count against the flight from then on.
  void begin();
  const http::RequestHead& origin_request() const { return conditional_ ? *conditional_ : flight_->head; }
  // Has the head judged, and acts on the verdict. If that ends the flight as unshared or failed, the answer
  // is for the request that caused it. A large file's flight ends here too, with its outline stored.
  void take_head(Arrival& arrival, Random& random);
  // Acts on a head that has been judged already.
  void take_head(Arrival& arrival, const ResponseVerdict& verdict, Random& random);
  // Opens the flight of a slice whose bytes come next in the response.
  void open_slice(Time now);
  std::optional<uint64_t> slice_size() const {
    return flight_->download && destination_ == Destination::entry ? length_ : std::nullopt;
  }
  // Once the flight has ended, this gives the flight that takes over the rest of its response, if any.
  std::unique_ptr<Fill> take_next_slice() { return std::move(next_slice_); }

  // The size to which the flight's share must grow before so many more bytes can be stored. It is 0 if
  // there is room already, and for a large body, which is relayed rather than kept waiting.
  size_t room_to_wait_for(size_t more);
  // How long that wait may last. All the waits of one body end within a second of the start of the first.
  Duration patience_for_room(Time now);
  void append(std::string_view data, bool last, Time now, Random& random);
  // Whether a relay may read on.
  Broadcast::Pace pace();
  // Takes the flight out of the table. Its readers still get the rest.
  void stop_storing(policy::Reason reason, Time now);

  // Ends the flight with an entry that another node made, and that purges may have overtaken already.
  void take_record(const Record& record, Opening::Source source, Overtaken already, Time now);
  // Stores another node's stale copy, for the readers to fall back on. The flight goes on.
  void keep_for_failure(Record record, const policy::Freshness& times, uint64_t shared_id);
  // Ends the flight with the page by which the origin told another node of an outage.
  void take_notice(const Record& record, Time now, Random& random);

  void fail(int status, Time now, Random& random);
  // Ends the flight for a cause that says nothing about the page, so no back-off follows.
  void give_up(int status, policy::Reason reason) { end(Step::failed, reason, status); }
  // Ends a flight that is still queued, if no client is waiting and no refresh depends on it.
  bool drop_if_unwanted();
  // The readers finish, and nothing is stored.
  void detach() { leave_table(); }

  void set_shared_id(uint64_t id) { shared_id_ = id; }
  const EntryPtr& stored() const { return stored_; }
  // The entry that the flight made, even if it came too late to be stored.
  const EntryPtr& made() const { return made_; }
  const EntryPtr& notice() const { return notice_; }
  // Whether the answer may have been due to who asked.
  bool was_refused() const { return policy::may_depend_on_asker(status_); }
  bool was_refused_to_all() const { return was_refused_to_all_; }
  bool displaced_a_variant() const { return displaced_a_variant_; }

 private:
  // A whole answer becomes an entry, is kept for the client who asked, or is kept as an outage page.
  enum class Destination { entry, asker, notice };
  using PageChange = std::function<void(Page&)>;

  size_t max_variants() const { return store_.settings().max_variants; }
  uint64_t size_so_far() const { return body_ ? body_->size() : 0; }

  // fill_head.cpp
  // Returns true if the refusal has proved to be the same for everyone.
  bool note_refusal(Time now, Random& random);
  // Whether this is an anonymous refresh of a page that was fetched with credentials.
  bool was_only_for_members() const;
  void learn_that_unshareable(Page& page, const policy::Cause& cause, Time now) const;
  Outline outline_for(const Arrival& arrival, Random& random) const;
  void open(Arrival& arrival, const policy::Verdict& verdict, bool revalidated);
  void stop_sharing_if_address_is_found();

  // fill_body.cpp
  size_t largest_kept() const;
  bool is_large(size_t size) const;
  bool reserve(size_t size);
  bool keep(std::string_view data);
  EntryPtr whole_answer(Time now, Random& random) const;

  // fill_slice.cpp
  void take_head_of_slices(Time now);
  void add_next_slice();
  void continue_download(const DownloadPtr& download, uint64_t number);

  // fill.cpp
  bool is_previous_purged() const;
  Overtaken overtaken() const;
  // Makes `opening_`, and tells the page what the head says. Readers do not have the result yet.
  Opening& confirm_in_table(const Answer& answer, Duration age, Opening::Source source);
  void put_entry(Page& page, const EntryPtr& entry);
  void store(const EntryPtr& entry);
  void end_with_notice(const EntryPtr& notice, Time now, Random& random);
  void back_off(Page& page, int status, Time now, Random& random) const;
  // Removes the flight from its page, and applies `change` unless what the flight learned is out of date.
  void leave_table(const PageChange& change = nullptr);
  void end(Step last, const policy::Cause& cause, int status = 0, const PageChange& change = nullptr);
  void mark(Page& page, Marker::Kind kind, const policy::Cause& cause, Time now) const;

  Store& store_;
  FlightPtr flight_;
  const policy::Request& request_ = flight_->request;
  bool may_revalidate_ = true;  // It is cleared once the origin has sent a 304 about another copy.
  std::unique_ptr<http::RequestHead> conditional_;  // The request, if a 304 may confirm the previous copy.
  Destination destination_ = Destination::entry;
  int status_ = 0;  // of the origin's answer
  bool displaced_a_variant_ = false;
  bool was_refused_to_all_ = false;
  bool has_relay_share_ = false;
  std::shared_ptr<Opening> opening_;
  policy::Lifetime lifetime_;
  std::optional<uint64_t> length_;
  std::optional<Outline> outline_;
  std::unique_ptr<Fill> next_slice_;
  std::unique_ptr<AddressSearch> search_;
  Time sent_at_;
  Time room_deadline_ = Time::max();
  Body::Growing body_;
  uint64_t shared_id_ = 0;
  Overtaken overtaken_already_ = Overtaken::no;
  EntryPtr notice_;
  EntryPtr made_;
  EntryPtr stored_;
};

}  // namespace herdless::cache
