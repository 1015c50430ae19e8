#include "tier/disk/writer/work_queue.hpp"

namespace herdless::disk {
namespace {

// With this pause a site's POSTs do not keep the disk busy, and a new page has its compressed forms when it
// is written.
constexpr Duration time_to_gather = 20ms;

}  // namespace

void WorkQueue::confirm(Confirmation confirmation) {
  change(true, [&] {
    is_closed_ ? confirmation.done({}) : work_.confirmations.push_back(std::move(confirmation));
  });
}

void WorkQueue::take_over() {
  change(true, [&] { work_.ownership = std::max(work_.ownership, Ownership::held); });
}

void WorkQueue::stop(bool releases) {
  change(true, [&] {
    work_.is_last = true;
    if (releases && work_.ownership == Ownership::held) work_.ownership = Ownership::released;
  });
}

WorkQueue::Work WorkQueue::take(Time deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return has_work_; });
  changed_.wait_until(lock, std::min(deadline, Time::clock::now() + time_to_gather),
                      [&] { return is_urgent_; });
  has_work_ = is_urgent_ = false;
  return std::exchange(work_, {{}, {}, {}, {}, work_.ownership, work_.is_last});
}

void WorkQueue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  for (const Confirmation& each : std::exchange(work_.confirmations, {})) each.done({});
}

}  // namespace herdless::disk
