#pragma once

#include <bit>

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

  Page& add(std::string_view key) {
    if (size_ == buckets_.size()) rebuild();
    ++size_;
    return link(Page::make(key));
  }

  // It moves no other page, so it is safe during a walk.
  void erase(const Page& page) {
    std::unique_ptr<Page>* owner = &bucket_of(page.key());
    while (owner->get() != &page) owner = &(*owner)->next_in_bucket;
    *owner = std::move((*owner)->next_in_bucket);
    --size_;
  }

  void shrink_if_sparse() {
    if (size_ < buckets_.size() / 4) rebuild();
  }

  size_t bucket_count() const { return buckets_.size(); }
  Page* bucket(size_t index) const { return buckets_[index].get(); }

 private:
  using Buckets = std::vector<std::unique_ptr<Page>>;

  std::unique_ptr<Page>& bucket_of(std::string_view key) {
    return buckets_[hash_of(key) & (buckets_.size() - 1)];
  }

  Page& link(std::unique_ptr<Page> page) {
    std::unique_ptr<Page>& first = bucket_of(page->key());
    page->next_in_bucket = std::move(first);
    first = std::move(page);
    return *first;
  }

  // Makes the smallest table that has room for one more page.
  void rebuild() {
    for (std::unique_ptr<Page>& chain : std::exchange(buckets_, Buckets(std::bit_ceil(size_ + 1)))) {
      while (chain) link(std::exchange(chain, std::move(chain->next_in_bucket)));
    }
  }

  Buckets buckets_;  // none, or a power of two
  size_t size_ = 0;
};

}  // namespace herdless::cache
