#pragma once

#include "cache/store/page.hpp"
#include "http/text/hash.hpp"

namespace herdless::cache {

inline size_t hash_of(std::string_view key) {
  return http::keyed_hash(key);
}

// One shard's pages by key. They are chained through themselves, so the table takes one pointer for each.
class PageTable {
 public:
  Page* find(std::string_view key, size_t hash) const {
    if (size_ == 0) return nullptr;
    Page* page = bucket(hash & (buckets_.size() - 1));
    while (page != nullptr && page->key() != key) page = page->next_in_bucket.get();
    return page;
  }
  Page& add(std::string_view key);
  // It moves no other page, so it is safe during a walk.
  void erase(const Page& page);
  void shrink_if_sparse();

  size_t bucket_count() const { return buckets_.size(); }
  Page* bucket(size_t index) const { return buckets_[index].get(); }

 private:
  std::unique_ptr<Page>& bucket_of(std::string_view key) {
    return buckets_[hash_of(key) & (buckets_.size() - 1)];
  }
  void link(std::unique_ptr<Page> page);
  void rebuild(size_t bucket_count);

  std::vector<std::unique_ptr<Page>> buckets_;  // none, or a power of two
  size_t size_ = 0;
};

}  // namespace herdless::cache
