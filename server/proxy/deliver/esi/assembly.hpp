#pragma once

#include <boost/intrusive/list.hpp>
#include <list>

#include "net/task_group.hpp"
#include "proxy/deliver/esi/part_reader.hpp"

namespace herdless::proxy {

// Keeps what is left of one visitor's page as a list in the order of sending, and fills in its includes side
// by side. It asks for fragments only within advance(), so it does no work for a client that is not reading.
// It must be stopped before it is destroyed.
class Assembly {
 public:
  // A run of text, or the place of an include that has not all come yet.
  struct Item {
    std::shared_ptr<const Part> part;  // null for the place of the page itself
    size_t index = 0;                  // of the run or the include within the part
    bool is_include = false;
    bool has_successor = false;  // the run after this include is in the list already
    bool is_at_alt = false;
    std::function<void()> read_on = {};  // wakes the task that waits to read the next section
  };

  Assembly(Recipient& page, bool wants_gzip, cache::Reservation& overdraft)
      : page_(page), wants_gzip_(wants_gzip), overdraft_(overdraft) {}

  // The first part has no flaw. The reader must outlive the assembly.
  void start(PartReader& reader, std::shared_ptr<Part> first);
  // Asks for some more fragments, or else waits for one. It returns false at the deadline, and once the
  // visitor has left.
  Task<bool> advance(Time deadline);
  Task<> stop();

  const std::list<Item>& items() const { return items_; }
  // Takes the next run. It returns nothing at the end, and where an include has yet to come.
  std::optional<Item> take_run();

  bool wants_gzip() const { return wants_gzip_; }
  bool is_complete() const { return open_includes_ == 0; }
  // Whether more can come before the client has read anything.
  bool can_advance() { return running_ > 0 || may_launch(); }
  int failure() const { return failure_; }  // the status for the visitor, or 0
  // The terms of the parts that have come. They are valid until the first run is taken.
  const policy::JointTerms& terms() const { return terms_; }

 private:
  class Subrequest;
  using Position = std::list<Item>::iterator;
  struct DepartureWatcher
      : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    std::function<void()> notify;
  };
  struct Flaw {
    std::string why;  // empty if there is none
    int status = 502;
    bool was_shed = false;
  };

  void insert_run(Position before, const std::shared_ptr<const Part>& part, size_t index);
  Flaw add(Position place, const Recipient& from, Duration age, std::shared_ptr<Part> part);
  Task<> add_later_sections(Position place, Recipient& from, PartReader& reader);
  Task<> add_rest_of_page(PartReader& reader);
  bool may_launch();
  void launch_some();
  Task<> fill_in(Position place);
  Task<Flaw> fetch(Position place);
  void close(Position place);
  void notify() const;

  Recipient& page_;
  bool wants_gzip_;
  cache::Reservation& overdraft_;
  http::Fields fields_ = policy::fragment_fields(page_.request);  // of each fragment's request
  size_t bytes_left_ = page_.site->limits.max_esi_bytes;
  size_t includes_left_ = page_.site->limits.max_esi_includes;
  Duration wait_left_ = page_.request.route->wait_timeout;  // after that no more includes are begun
  // This covers the list, and parts that are too small to have a reservation of their own.
  cache::Reservation room_ = page_.reservation(cache::Purpose::assembly);
  size_t small_parts_bytes_ = 0;
  std::list<Item> items_;
  std::vector<Position> unlaunched_;  // the last is the next
  size_t open_includes_ = 0;
  size_t running_ = 0;  // requests that have given no part yet
  // A page fetches at most this many fragments at once, and fewer when the origin's queue is full.
  size_t most_running_ = 32;
  policy::JointTerms terms_;
  bool is_sending_ = false;
  int failure_ = 0;
  bool is_stopped_ = false;
  boost::intrusive::list<DepartureWatcher, boost::intrusive::constant_time_size<false>> departure_watchers_;
  std::optional<net::Event> changed_;
  net::TaskGroup tasks_;
};

}  // namespace herdless::proxy
