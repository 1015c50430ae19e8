#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "cache/page.hpp"

namespace herdless::cache {

// SIEVE (Zhang et al., NSDI 2024). A hit only sets the page's flag, and never takes this lock.
// It is one queue for all shards, so that a small cache chooses as well as a large one.
// The lock comes after a shard's.
class EvictionQueue {
 public:
  void add(Page& page);
  void remove(Page& page);
  // Takes the next victim out of the queue. Its key is given since its shard is not locked.
  std::optional<std::string> take_victim();

 private:
  bool contains(const Page& page) const { return page.older != nullptr || oldest_ == &page; }
  void unlink(Page& page);

  std::mutex mutex_;  // guards all below
  Page* oldest_ = nullptr;
  Page* newest_ = nullptr;
  Page* hand_ = nullptr;
  size_t size_ = 0;
};

}  // namespace herdless::cache
