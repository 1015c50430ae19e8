#pragma once

#include <map>

#include "cache/purge/order.hpp"
#include "cache/purge/packed_list.hpp"

namespace herdless::cache {

// This node's purges that have left the log while Redis was away, and still have to be sent to it.
class PurgeBacklog {
 public:
  struct Head {
    uint64_t hash = 0;  // The archive knows the purge by the same hash.
    uint64_t own_number = 0;
    Time own_at;
  };

  size_t size() const { return size_; }
  size_t bytes() const { return text_bytes_ + size_ * (sizeof(Head) + sizeof(size_t)); }
  // Each text is an encoded purge.
  const std::map<uint64_t, PackedList<Head>>& buckets() const { return buckets_; }

  void add(const Head& head, std::string_view encoded) {
    buckets_[head.hash % bucket_count].push_back(head, encoded);
    text_bytes_ += encoded.size();
    ++size_;
  }

  std::optional<Head> find(uint64_t hash) const {
    std::optional<Head> found;
    if (const auto bucket = buckets_.find(hash % bucket_count); bucket != buckets_.end())
      bucket->second.for_each([&](const Head& head, auto) { found = head.hash == hash ? head : found; });
    return found;
  }

  // The purge must be here.
  void erase(uint64_t hash) {
    const auto bucket = buckets_.extract(hash % bucket_count);
    bucket.mapped().for_each([&](const Head& head, std::string_view encoded) {
      --size_;
      text_bytes_ -= encoded.size();
      if (head.hash != hash) add(head, encoded);
    });
  }

 private:
  static constexpr size_t bucket_count = 2048;

  std::map<uint64_t, PackedList<Head>> buckets_;
  size_t size_ = 0;
  size_t text_bytes_ = 0;
};

}  // namespace herdless::cache
