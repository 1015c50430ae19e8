#include "cache/flight/slice.hpp"

#include <boost/iterator/counting_iterator.hpp>

#include "http/caching/range.hpp"
#include "http/message/cookies.hpp"
#include "policy/body/slicing.hpp"

namespace herdless::cache {
namespace {

constexpr uint64_t slices_kept_of_a_seek = 16;
// If its clients leave so few slices before its end, a response is still read, which keeps its connection.
constexpr uint64_t slices_read_unasked = 4;
constexpr uint64_t most_slices_sampled = 128;

// The key has a number that no slice has.
std::string key_of_whole_download(const policy::Request& file, const Outline& outline) {
  return outline.key_of(file.key, outline.count());
}

}  // namespace

Download::Download(Memory& memory, const policy::Request& cause, const Answer& file, const Outline& of_file,
                   SliceRange wanted)
    : Flight(memory, cause, file.vary, false),
      outline(of_file),
      asked(wanted),
      end(outline.count()),
      file_fields_(http::ResponseHead::from_wire(file.head).fields),
      file_tags_(file.tags),
      slice_head_(concat("HTTP/1.1 206 Partial Content\r\nContent-Type: ", file_fields_.value("Content-Type"),
                         "\r\nCache-Control: no-transform\r\n")),
      is_for_a_seek_(cause.seeks()) {
  if (asked.first == asked.end) return;
  end = asked.end;
  head.fields.set("Range",
                  concat("bytes=", outline.start_of(asked.first), '-', outline.start_of(asked.end) - 1));
}

bool Download::accept(const Arrival& arrival) {
  const int status = arrival.head.status;
  // A 416 says that the file has become shorter.
  if (policy::is_failure(status) || (policy::may_depend_on_asker(status) && status != 416)) return false;
  fit = judge(arrival);
  return true;
}

Download::Fit Download::judge(const Arrival& arrival) {
  const int status = arrival.head.status;
  const auto range = http::parse_content_range(arrival.head.fields.value("Content-Range"));
  const bool has_its_length =
      status == 206 ? range && range->length == outline.length
                    : status == 200 && arrival.length.value_or(outline.length) == outline.length;
  if (!has_its_length || !policy::is_same_version(file_fields_, arrival.head.fields)) return Fit::changed;
  if (!may_be_shared(arrival)) return Fit::unusable;
  if (status == 200) {
    end = outline.count();
    return Fit::whole_file;
  }
  // Some origins send only so much of a range at a time.
  if (range->last + 1 < outline.start_of(end)) end = (range->last + 1) / outline.slice_size;
  return range->first == outline.start_of(asked.first) && asked.first < std::min(asked.end, end.load())
             ? Fit::as_asked
             : Fit::unusable;
}

// A 206 need not repeat all the fields of the whole file's head.
bool Download::may_be_shared(const Arrival& arrival) const {
  http::ResponseHead whole = http::ResponseHead::with_status(200);
  whole.fields = file_fields_;
  whole.fields.remove_if([&](http::Field field) { return arrival.head.fields.has(field.name); });
  for (const http::Field field : arrival.head.fields) whole.fields.add(field.name, field.value);
  if (request.is_forced()) whole.fields.remove_if(http::is_set_cookie);
  return !policy::judge(request, whole, arrival.today).refusal;
}

Answer Download::answer_for(uint64_t number, uint64_t room_for_a_file) const {
  Answer answer{slice_head_, "", "", file_tags_, request.route->rules, 206};
  // A file that the disk cannot hold would push everything else out of it, and then its own beginning.
  answer.stays_in_memory = outline.length > room_for_a_file &&
                           outline.start_of(number) >= room_for_a_file / 4 &&
                           !(is_for_a_seek_ && number < asked.first + slices_kept_of_a_seek);
  return answer;
}

bool Download::reads_ahead(uint64_t number, Store& store) const {
  if (end - number <= slices_read_unasked && reader_count() == 0) return true;
  // Without ranges, a slice that is left out now could only be had by fetching the file again.
  return fit == Fit::whole_file && outline.length <= store.room_for_a_file() &&
         store.purges().since(began_after, {request.key, file_tags_}) != Overtaken::hard;
}

FlightPtr Download::flight_towards(uint64_t number) const {
  const std::lock_guard lock(current_mutex_);
  FlightPtr flight = current_.lock();
  return flight && flight->slice <= number && number < end && !has_ended(flight->step()) ? flight : nullptr;
}

policy::Request request_for_slice(policy::Request file, const Outline& outline, uint64_t number) {
  file.key = outline.key_of(file.key, number);
  file.partition.clear();
  file.credentials = {};
  return file;
}

FlightPtr add_slice_flight(Store::PageLock& locked, Memory& memory, const DownloadPtr& download,
                           uint64_t number, Step step) {
  auto flight = std::make_shared<Flight>(memory, download->request, "", false);
  flight->head = download->head;
  flight->request = request_for_slice(flight->request, download->outline, number);
  flight->variant = {};
  flight->asker = download->asker;
  flight->is_known_page = true;
  flight->tags = download->file_tags_;
  flight->download = download;
  flight->slice = number;
  if (step == Step::fetching) {
    flight->began_after = download->began_after.load();
    flight->move_to(step);
  }
  // A full disk must not take warming for a crawl.
  locked.edit().standing.has_returned |= download->request.is_own();
  locked.edit().add_flight(flight);
  const std::lock_guard lock(download->current_mutex_);
  download->current_ = flight;
  return flight;
}

bool share_whole_download(Store& store, const DownloadPtr& download, uint64_t wanted) {
  const std::string key = key_of_whole_download(download->request, download->outline);
  Store::PageLock locked(store, key);
  if (const FlightPtr other = locked.edit().find_flight(download->request)) {
    if (static_cast<const Download&>(*other).flight_towards(wanted)) return false;
    locked.edit().remove_flight(*other);
  }
  locked.edit().add_flight(download);
  return true;
}

void Download::unshare_unless_handed_on(const Flight& flight, Store& store) const {
  if (fit != Fit::whole_file || current_.lock().get() != &flight) return;
  const std::string key = key_of_whole_download(request, outline);
  Store::PageLock(store, key).edit().remove_flight(*this);
}

DownloadPtr find_whole_download(Store& store, const policy::Request& file, const Outline& outline) {
  const std::string key = key_of_whole_download(file, outline);
  const Store::PageLock locked(store, key);
  if (locked.page() == nullptr) return nullptr;
  return std::static_pointer_cast<Download>(locked.page()->find_flight(file));
}

uint64_t find_slice(SliceRange range, const std::function<bool(uint64_t)>& test) {
  const uint64_t stride = (range.end - range.first) / most_slices_sampled + 1;
  uint64_t low = range.first;
  uint64_t found = range.first;
  while (found < range.end && !test(found)) {
    low = found + 1;
    found = std::max(low, std::min(found + stride, range.end - 1));
  }
  using Number = boost::counting_iterator<uint64_t, std::random_access_iterator_tag, int64_t>;
  return *std::partition_point(Number(low), Number(found), std::not_fn(test));
}

}  // namespace herdless::cache
