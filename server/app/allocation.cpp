// The program's operator new. If a request's short-lived blocks went back to malloc, entries would be cut out
// of them, and the leftovers would waste about 70 bytes for each entry.

#include "net/block_pool.hpp"

#ifndef HERDLESS_SANITIZED

using herdless::net::BlockPool;

void* operator new(size_t size) {
  return BlockPool::of_this_thread().take(size);
}

void operator delete(void* block, size_t size) noexcept {
  if (block != nullptr) BlockPool::of_this_thread().give_back(block, size);
}

void operator delete(void* block) noexcept {
  std::free(block);
}

#endif
