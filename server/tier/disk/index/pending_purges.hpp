#pragma once

#include "cache/purge/log.hpp"
#include "tier/disk/index/copy_info.hpp"

namespace herdless::disk {

// A purge as the disk stores it. It applies to the copies whose position is below `before`.
struct DiskPurge {
  int64_t id = 0;
  Position before = no_position;
  cache::Purge order;
  Time at;
  uint64_t number = 0;  // in the store's log, or 0 for a purge that an earlier process made
};

// The purges that the sweeper has not finished. Each hides older copies until then. Thread-safe.
class PendingPurges {
 public:
  size_t size() const { return size_; }

  void add(const DiskPurge& purge) {
    const std::lock_guard lock(mutex_);
    insert(purge);
  }
  void replace(const std::vector<DiskPurge>& purges) {
    const std::lock_guard lock(mutex_);
    log_.emplace(SIZE_MAX);
    positions_.clear();
    for (const DiskPurge& purge : purges) insert(purge);
    size_ = positions_.size();
  }

  // `number` receives the number of the purge that caused the effect.
  cache::PurgeEffect effect_on(Position position, const cache::Traits& page, Time fetch_began,
                               uint64_t* number = nullptr) const {
    if (size_ == 0) return {};
    const std::lock_guard lock(mutex_);
    return log_->effect_on(page, 0, fetch_began, [&](const cache::PurgeLog::Item& item) {
      const auto [own_number, before] = positions_[item.number - 1];
      if (position < before && number != nullptr) *number = own_number;
      return position < before;
    });
  }

 private:
  void insert(const DiskPurge& purge) {
    log_->swept(log_->add(purge.order, purge.at));
    positions_.emplace_back(purge.number, purge.before);
    size_ = std::max(size_.load(), positions_.size());
  }

  std::atomic<size_t> size_{0};
  mutable std::mutex mutex_;  // guards the next two
  std::optional<cache::PurgeLog> log_{SIZE_MAX};
  std::vector<std::pair<uint64_t, Position>>
      positions_;  // each `number` and `before`, in the order of `log_`
};

}  // namespace herdless::disk
