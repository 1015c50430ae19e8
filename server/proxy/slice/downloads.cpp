#include "proxy/slice/downloads.hpp"
#include "policy/lifetime/freshness.hpp"

namespace herdless::proxy {
namespace {

// Further into a long download, asking for a range is quicker than waiting.
constexpr uint64_t slices_worth_a_wait = 2;
// So short a range is read to its end, which keeps its connection.
constexpr uint64_t slices_fetched_at_once = 4;
constexpr Duration pause_remembered = 2min;

template <typename Map>
auto downloads_of(Map& by_file, const cache::Outline& file) {
  const auto [first, end] = by_file.equal_range(file.id);
  std::vector<Downloads::DownloadPtr> found;
  for (auto each = first; each != end; ++each) found.push_back(each->second);
  return found;
}

}  // namespace

Downloads::Seat Downloads::join(const cache::Outline& file, const Wish& wish) {
  const uint64_t slice = wish.slice;
  const std::lock_guard lock(mutex_);
  DownloadPtr nearest;
  for (const DownloadPtr& each : downloads_of(by_file_, file)) {
    const bool is_near = !each->is_paced || each->is_only_way || slice <= each->next + slices_worth_a_wait;
    if (each->next <= slice && slice < each->end && is_near && (!nearest || each->next > nearest->next))
      nearest = each;
  }
  Seat seat;
  if (!nearest) {
    if (wish.has_come()) return seat;
    const auto pause = pauses_.find(file.id);
    if (pause != pauses_.end() && pause->second.failures >= policy::failures_before_refusing &&
        wish.now < pause->second.until) {
      seat.failure = {pause->second.failure.status, policy::Reason::backoff,
                      std::max(pause->second.failure.retry_after, pause->second.until - wish.now)};
      return seat;
    }
    nearest = seat.started = by_file_.emplace(file.id, std::make_shared<Download>())->second;
    nearest->file = file.id;
    nearest->next = slice;
    nearest->end = wish.end();
    nearest->is_paced = nearest->end - slice > slices_fetched_at_once;
  }
  const std::shared_ptr<cache::Broadcast> broadcast = slice_of(*nearest, slice);
  if (broadcast->reader_count() >= wish.max_waiters)
    return seat.failure = {503, policy::Reason::waiters}, std::move(seat);
  want(*nearest, slice);
  seat.reader.emplace(broadcast);
  seat.joined = nearest;
  seat.interest = nearest->interest;
  seat.end = nearest->end;
  return seat;
}

void Downloads::note_failure(const cache::Outline& file, const Failure& failure, Time now, Random& random) {
  const std::lock_guard lock(mutex_);
  std::erase_if(pauses_, [&](const auto& each) { return now > each.second.until + pause_remembered; });
  Pause& pause = pauses_[file.id];
  pause.failures = std::min(pause.failures + 1, 1000);
  pause.until = now + policy::backoff_after(pause.failures, random);
  pause.failure = failure;
}

void Downloads::note_success(const cache::Outline& file) {
  const std::lock_guard lock(mutex_);
  pauses_.erase(file.id);
}

std::shared_ptr<const int> Downloads::approach(const cache::Outline& file, uint64_t slice) {
  const std::lock_guard lock(mutex_);
  for (const DownloadPtr& each : downloads_of(by_file_, file)) {
    if (!each->is_paced || slice > each->next + slices_worth_a_wait ||
        each->next > slice + slices_worth_a_wait)
      continue;
    want(*each, slice);
    return each->interest;
  }
  return nullptr;
}

Downloads::DownloadPtr Downloads::add_whole(const cache::Outline& file) {
  auto download = std::make_shared<Download>();
  download->file = file.id;
  download->end = file.count();
  download->is_paced = download->is_whole = true;
  const std::lock_guard lock(mutex_);
  return by_file_.emplace(file.id, download)->second;
}

bool Downloads::make_whole(Download& download, const cache::Outline& file) {
  const std::lock_guard lock(mutex_);
  bool is_needed = true;
  for (const DownloadPtr& other : downloads_of(by_file_, file)) {
    if (!other->is_whole) continue;
    other->is_only_way = true;
    is_needed &= other->next > download.next;
  }
  if (!is_needed) return false;
  download.next = 0;
  download.end = file.count();
  download.is_paced = download.is_whole = download.is_only_way = true;
  return true;
}

std::shared_ptr<cache::Broadcast> Downloads::next_slice(Download& download, bool finishes_alone,
                                                        cache::Waker wake) {
  const std::lock_guard lock(mutex_);
  download.wake = std::move(wake);
  const bool is_wanted =
      !download.is_paced || download.next <= download.wanted + 1 || (finishes_alone && download.is_only_way);
  return is_wanted ? slice_of(download, download.next) : nullptr;
}

void Downloads::advance(Download& download) {
  const std::lock_guard lock(mutex_);
  download.slices.erase(download.next++);
}

void Downloads::remove(const DownloadPtr& download, const Failure& failure) {
  std::unique_lock lock(mutex_);
  const auto [first, end] = by_file_.equal_range(download->file);
  by_file_.erase(std::find_if(first, end, [&](const auto& each) { return each.second == download; }));
  const auto slices = std::move(download->slices);
  download->retry_after = failure.retry_after;
  lock.unlock();
  for (const auto& [number, slice] : slices)
    slice->end(cache::Step::failed, failure.reason, failure.status, false);
}

std::shared_ptr<cache::Broadcast> Downloads::slice_of(Download& download, uint64_t slice) {
  std::shared_ptr<cache::Broadcast>& found = download.slices[slice];
  if (!found) (found = std::make_shared<cache::Broadcast>())->move_to(cache::Step::fetching);
  return found;
}

void Downloads::want(Download& download, uint64_t slice) {
  if (slice <= download.wanted) return;
  download.wanted = slice;
  if (download.wake) download.wake();
}

}  // namespace herdless::proxy
