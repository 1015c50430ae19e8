#include "cache/eviction.hpp"

namespace herdless::cache {

void EvictionQueue::add(Page& page) {
  const std::lock_guard lock(mutex_);
  if (contains(page)) return;
  page.older = newest_;
  (newest_ != nullptr ? newest_->newer : oldest_) = &page;
  newest_ = &page;
  ++size_;
}

void EvictionQueue::remove(Page& page) {
  const std::lock_guard lock(mutex_);
  if (contains(page)) unlink(page);
}

std::optional<std::string> EvictionQueue::take_victim() {
  const std::lock_guard lock(mutex_);
  if (oldest_ == nullptr) return std::nullopt;
  // One lap at most: hits on other threads could otherwise keep every flag set.
  for (size_t steps = 0;; ++steps) {
    Page& page = hand_ != nullptr ? *hand_ : *oldest_;
    hand_ = page.newer;
    if (page.visited.exchange(false, std::memory_order_relaxed) && steps < size_) continue;
    unlink(page);
    return page.key();
  }
}

void EvictionQueue::unlink(Page& page) {
  if (hand_ == &page) hand_ = page.newer;
  (page.older != nullptr ? page.older->newer : oldest_) = page.newer;
  (page.newer != nullptr ? page.newer->older : newest_) = page.older;
  page.older = page.newer = nullptr;
  --size_;
}

}  // namespace herdless::cache
