// The program's operator new. It reuses a request's short-lived blocks, so that malloc cuts no lasting ones
// out of them.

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
