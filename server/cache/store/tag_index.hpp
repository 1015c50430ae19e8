#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "cache/object/with_tail.hpp"
#include "http/text/hash.hpp"

namespace herdless::cache {

// Finds the keys of the pages that have a tag. Each page owns its links, so adding and removing it costs the
// same however many pages share the tag. Thread-safe; its locks come after a shard's.
class TagIndex {
  struct Link {
    Link* next = nullptr;
    Link* previous = nullptr;
    uint32_t hash = 0;
    uint32_t place = UINT32_MAX;  // its index among its page's links; a Walk's link has none
  };

  // The lists of some tags, each found by its first link.
  struct alignas(64) Part {
    struct ByHash {
      size_t operator()(const Link* link) const { return link->hash; }
      bool operator()(const Link* a, const Link* b) const { return a->hash == b->hash; }
    };

    // These two take the lock.
    void push_front(Link& link);
    void remove(Link& link);
    // The caller holds the lock.
    void unlink(Link& link);

    std::mutex mutex;  // guards the set and its lists
    boost::unordered_flat_set<Link*, ByHash, ByHash> firsts;
  };

 public:
  // One page's links. Clear them with update() before destroying them, unless the index is destroyed too.
  class Links : public WithTail<Links> {
   public:
    // This includes their share of the index's tables.
    size_t footprint() const;

   private:
    friend class TagIndex;
    Links(std::string_view key, size_t count);
    std::span<Link> all() { return {reinterpret_cast<Link*>(tail()), count_}; }

    const char* key_;
    uint32_t key_size_;
    uint32_t count_;
  };

  // Goes through the pages that had a tag when it began and still have it, and perhaps a few others.
  class Walk {
   public:
    Walk(TagIndex& index, uint32_t hash) : part_(index.part_of(hash)), place_{.hash = hash} {
      part_.push_front(place_);
    }
    Walk(const Walk&) = delete;
    Walk& operator=(const Walk&) = delete;
    ~Walk() { part_.remove(place_); }

    // Returns fewer than `most` keys at the end.
    std::vector<std::string> next_keys(size_t most);

   private:
    Part& part_;
    Link place_;
  };

  static uint32_t hash_of(std::string_view tag) { return static_cast<uint32_t>(http::keyed_hash(tag)); }

  // Makes these the page's tags. The key must outlive the links.
  void update(std::unique_ptr<Links>& links, std::string_view key, std::vector<uint32_t> hashes);

 private:
  Part& part_of(uint32_t hash) { return parts_[hash % parts_.size()]; }

  std::vector<Part> parts_ = std::vector<Part>(256);
};

}  // namespace herdless::cache
