#include "proxy/slice/downloads.hpp"

namespace herdless::proxy {
namespace {

// Further into a whole file, asking for a range is quicker than waiting.
constexpr uint64_t slices_worth_a_wait = 2;

template <typename Map>
auto downloads_of(Map& by_file, const cache::Outline& file) {
  const auto [first, end] = by_file.equal_range(file.id);
  std::vector<Downloads::DownloadPtr> found;
  for (auto each = first; each != end; ++each) found.push_back(each->second);
  return found;
}

}  // namespace

Downloads::Seat Downloads::join(const cache::Outline& file, uint64_t slice, uint64_t end,
                                const std::function<bool()>& has_come,
                                const std::function<bool(uint64_t)>& is_at_hand) {
  const std::lock_guard lock(mutex_);
  DownloadPtr nearest;
  for (const DownloadPtr& each : downloads_of(by_file_, file)) {
    if (each->next > slice) end = std::min(end, each->next);
    const bool is_near = !each->is_paced || each->is_only_way || slice <= each->next + slices_worth_a_wait;
    if (each->next <= slice && slice < each->end && is_near && (!nearest || each->next > nearest->next))
      nearest = each;
  }
  Seat seat;
  if (!nearest) {
    if (has_come()) return seat;
    nearest = seat.started = by_file_.emplace(file.id, std::make_shared<Download>())->second;
    nearest->file = file.id;
    nearest->next = slice;
    for (nearest->end = slice + 1; nearest->end < end && !is_at_hand(nearest->end);) ++nearest->end;
  }
  want(*nearest, slice);
  seat.reader.emplace(slice_of(*nearest, slice));
  seat.interest = nearest->interest;
  seat.end = nearest->is_paced ? slice + 1 : nearest->end;
  return seat;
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
  download->is_paced = true;
  const std::lock_guard lock(mutex_);
  return by_file_.emplace(file.id, download)->second;
}

bool Downloads::make_whole(Download& download, const cache::Outline& file) {
  const std::lock_guard lock(mutex_);
  bool is_needed = true;
  for (const DownloadPtr& other : downloads_of(by_file_, file)) {
    if (!other->is_paced) continue;
    other->is_only_way = true;
    is_needed &= other->next > download.next;
  }
  if (!is_needed) return false;
  download.next = 0;
  download.end = file.count();
  download.is_paced = download.is_only_way = true;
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

void Downloads::remove(const DownloadPtr& download, int status, policy::Reason reason) {
  std::unique_lock lock(mutex_);
  const auto [first, end] = by_file_.equal_range(download->file);
  by_file_.erase(std::find_if(first, end, [&](const auto& each) { return each.second == download; }));
  const auto slices = std::move(download->slices);
  lock.unlock();
  for (const auto& [number, slice] : slices) slice->end(cache::Step::failed, reason, status, false);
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
