#pragma once

#include "cache/purge/log.hpp"
#include "tier/disk/index/spot.hpp"

namespace herdless::disk {

// A purge as the disk has it. It applies to the copies before its place.
struct PlacedPurge {
  int64_t id = 0;
  Place before = nowhere;
  cache::Purge order;
  Time at;
};

// The purges that some copies on disk may not have met yet. Thread-safe.
class Lingering {
 public:
  struct Effect {
    int64_t id = 0;  // of a purge that has one, or 0
    bool removes = false;
    Time softened_at = Time::max();
  };

  size_t size() const { return size_; }

  void add(const PlacedPurge& purge) {
    const std::lock_guard lock(mutex_);
    insert(purge);
  }
  template <typename Purges>
  void replace(const Purges& purges) {
    const std::lock_guard lock(mutex_);
    log_.emplace(SIZE_MAX);
    places_.clear();
    for (const PlacedPurge& purge : purges) insert(purge);
    size_ = places_.size();
  }

  Effect effect_on(Place place, const cache::Traits& page, Time fetch_began) const {
    Effect effect;
    if (size_ == 0) return effect;
    const std::lock_guard lock(mutex_);
    log_->for_each_covering(0, page, [&](const cache::PurgeLog::Item& item) {
      const auto [id, before] = places_[item.number - 1];
      if (effect.removes || place >= before || fetch_began >= item.order.spare_from) return;
      effect = {id, !item.order.soft, std::min(effect.softened_at, item.at)};
    });
    return effect;
  }

 private:
  void insert(const PlacedPurge& purge) {
    log_->swept(log_->add(purge.order, purge.at));
    places_.emplace_back(purge.id, purge.before);
    size_ = std::max(size_.load(), places_.size());
  }

  std::atomic<size_t> size_{0};
  mutable std::mutex mutex_;  // guards the next two
  std::optional<cache::PurgeLog> log_{SIZE_MAX};
  std::vector<std::pair<int64_t, Place>> places_;  // with each one's id, by its number in the log
};

}  // namespace herdless::disk
