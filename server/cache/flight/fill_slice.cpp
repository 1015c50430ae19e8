// How a slice's flight opens, and how it hands the rest of its response to the next one.
#include "cache/flight/fill.hpp"
#include "cache/flight/slice.hpp"

namespace herdless::cache {

// Starts the flight of that slice, unless the response ends before it.
void Fill::continue_download(const DownloadPtr& download, uint64_t number) {
  if (number >= download->end) return;
  const std::string key = download->outline.key_of(download->request.key, number);
  Store::PageLock locked(store_, key);
  const FlightPtr next = add_slice_flight(locked, store_.memory(), download, number, Step::fetching);
  next_slice_ = std::make_unique<Fill>(store_, next);
}

void Fill::take_head_of_slices(Time now) {
  const DownloadPtr& download = flight_->download;
  download->began_after = flight_->began_after.load();
  const bool is_whole = download->fit == Download::Fit::whole_file;
  const bool is_shared = is_whole && share_whole_download(store_, download, flight_->slice);
  if (download->fit == Download::Fit::as_asked || (is_whole && flight_->slice == 0)) return open_slice(now);
  // The readers look again. They find the whole file's download, or learn from `fit` why there is none.
  if (is_shared) continue_download(download, 0);
  give_up(502, policy::Reason::range);
}

void Fill::open_slice(Time now) {
  const Download& download = *flight_->download;
  sent_at_ = now;
  length_ = download.outline.size_of(flight_->slice);
  const Answer answer = download.answer_for(flight_->slice, store_.room_for_a_file());
  opening_ = std::make_shared<Opening>(answer, 0s, Opening::Source::render);
  if (!reserve(*length_)) return stop_storing(policy::Reason::memory, now);
  flight_->open(Step::storing, opening_, length_, {});
}

// This comes before the last byte is published, so that a reader who has that byte finds the next flight.
void Fill::add_next_slice() {
  DownloadPtr download = flight_->download;
  if (outline_) {
    download =
        std::make_shared<Download>(store_.memory(), request_, opening_->answer, *outline_, SliceRange());
    download->fit = Download::Fit::as_asked;
    download->began_after = flight_->began_after.load();
  }
  continue_download(download, outline_ ? 0 : flight_->slice + 1);
}

}  // namespace herdless::cache
