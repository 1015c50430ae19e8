#include "tier/disk/index/work_queue.hpp"

namespace herdless::disk {

bool WorkQueue::await_folder() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return owns_folder_ || work_.is_last; });
  return owns_folder_;
}

WorkQueue::Work WorkQueue::take(Time deadline) {
  // With this pause a site's POSTs do not keep the disk busy, and a new page has its compressed forms when it
  // is written.
  constexpr Duration gathering = 20ms;
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return has_work_; });
  changed_.wait_until(lock, std::min(deadline, Time::clock::now() + gathering), [&] { return is_urgent_; });
  has_work_ = is_urgent_ = false;
  return std::exchange(work_, {});
}

void WorkQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  for (const Confirmation& each : std::exchange(work_.confirmations, {})) each.done({});
}

}  // namespace herdless::disk
