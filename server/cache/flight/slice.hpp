#pragma once

#include "cache/flight/judge.hpp"
#include "cache/object/outline.hpp"
#include "cache/store/store.hpp"

// A missing slice is a flight under the slice's own key. One response from the origin usually holds many
// slices, so each of these flights starts the next, and hands it the rest of the response.
namespace herdless::cache {

// The slices from `first` up to, but not including, `end`.
struct SliceRange {
  uint64_t first = 0;
  uint64_t end = 0;
};

// One response that is being cut into slices. As a Flight it has the request for the file, and no body. A
// client that wants later slices holds a Reader of it, which keeps the response open.
class Download : public Flight {
 public:
  // How the response relates to the slices that were asked for.
  enum class Fit : uint8_t {
    unknown,
    as_asked,
    whole_file,  // the origin ignores ranges
    changed,     // the origin has another version of the file
    unusable,    // the response may not be shared, or lacks the first slice
  };

  // `file` is the outline's answer. With an empty range, the origin is asked for the whole file.
  Download(Memory& memory, const policy::Request& cause, const Answer& file, const Outline& of_file,
           SliceRange wanted);

  // These are for the thread that runs the flights.
  // Sets `fit` and `end`. False means that the head is a failure or a refusal, which is judged like a page's.
  bool accept(const Arrival& arrival);
  Answer answer_for(uint64_t number, uint64_t room_for_a_file) const;
  // Whether this slice should be read even though no client has asked for it.
  bool reads_ahead(uint64_t number, Store& store) const;
  // Undoes share_whole_download() if no other flight has taken the response over from this one.
  void unshare_unless_handed_on(const Flight& flight, Store& store) const;

  // The flight that is next to read from the response, if this slice is still to come. Thread-safe.
  FlightPtr flight_towards(uint64_t number) const;

  const Outline outline;
  const SliceRange asked;
  std::atomic<uint64_t> end;  // of the slices that the response holds
  std::atomic<Fit> fit{Fit::unknown};

 private:
  friend FlightPtr add_slice_flight(Store::PageLock&, Memory&, const DownloadPtr&, uint64_t, Step);

  Fit judge(const Arrival& arrival);
  bool may_be_shared(const Arrival& arrival) const;

  const http::Fields file_fields_;
  const std::string file_tags_;
  const std::string slice_head_;
  const bool is_for_a_seek_;
  mutable std::mutex current_mutex_;
  std::weak_ptr<Flight> current_;
};

// The request under which a slice is looked up. The outline's id has chosen the variant already.
policy::Request request_for_slice(policy::Request file, const Outline& outline, uint64_t number);

// Adds the download's next flight to the page of that slice, which the caller has locked.
FlightPtr add_slice_flight(Store::PageLock& locked, Memory& memory, const DownloadPtr& download,
                           uint64_t number, Step step);

// Where the origin ignores ranges, clients share one download of the whole file, whichever slice they want.
// This offers the download to them, unless another one is already on its way to `wanted`.
bool share_whole_download(Store& store, const DownloadPtr& download, uint64_t wanted);
DownloadPtr find_whole_download(Store& store, const policy::Request& file, const Outline& outline);

// The first number in the range that passes the test, or the range's end. A long range is sampled, so that a
// file of any size takes few tests, and a short run between two samples may be overlooked.
uint64_t find_slice(SliceRange range, const std::function<bool(uint64_t)>& test);

}  // namespace herdless::cache
