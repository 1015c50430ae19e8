#pragma once

#include <memory>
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
    Walk(TagIndex& index, uint32_t hash);
    Walk(const Walk&) = delete;
    Walk& operator=(const Walk&) = delete;
    ~Walk();

    // Returns fewer than `most` keys at the end.
    std::vector<std::string> next_keys(size_t most);

   private:
    TagIndex& index_;
    Link place_;
  };

  TagIndex();
  ~TagIndex();

  static uint32_t hash_of(std::string_view tag) { return static_cast<uint32_t>(http::keyed_hash(tag)); }

  // Makes these the page's tags. The key must outlive the links.
  void update(std::unique_ptr<Links>& links, std::string_view key, std::vector<uint32_t> hashes);

 private:
  struct Part;

  Part& part_of(const Link& link);

  std::unique_ptr<Part[]> parts_;
};

}  // namespace herdless::cache
