#include "cache/store/page_table.hpp"

#include <bit>

namespace herdless::cache {

Page& PageTable::add(std::string_view key) {
  if (size_ == buckets_.size()) rebuild(std::bit_ceil(size_ + 1));
  link(Page::make(key));
  ++size_;
  return *bucket_of(key);
}

void PageTable::erase(const Page& page) {
  std::unique_ptr<Page>* owner = &bucket_of(page.key());
  while (owner->get() != &page) owner = &(*owner)->next_in_bucket;
  *owner = std::move((*owner)->next_in_bucket);
  --size_;
}

void PageTable::shrink_if_sparse() {
  if (size_ < buckets_.size() / 4) rebuild(std::bit_ceil(size_ + 1));
}

void PageTable::link(std::unique_ptr<Page> page) {
  std::unique_ptr<Page>& first = bucket_of(page->key());
  page->next_in_bucket = std::move(first);
  first = std::move(page);
}

void PageTable::rebuild(size_t bucket_count) {
  for (std::unique_ptr<Page>& chain :
       std::exchange(buckets_, std::vector<std::unique_ptr<Page>>(bucket_count))) {
    while (chain) {
      std::unique_ptr<Page> page = std::move(chain);
      chain = std::move(page->next_in_bucket);
      link(std::move(page));
    }
  }
}

}  // namespace herdless::cache
