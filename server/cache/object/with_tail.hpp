#pragma once

#include <cstddef>
#include <new>

#include "cache/object/page_heap.hpp"

namespace herdless::cache {

struct Tail {
  size_t size;
};

// Short-lived blocks among the pages would leave small holes between them.
enum class Lifespan { of_a_page, often_short };

// This is the base of an object whose bytes follow it in the same allocation, which `new (Tail{size}) Object`
// makes. Compared with a std::string member, that saves 48 bytes and a cache miss.
template <typename Object, Lifespan lifespan = Lifespan::of_a_page>
class WithTail {
 public:
  static void* operator new(size_t size, Tail tail) {
    return is_on_page_heap ? PageHeap::instance().take(size + tail.size) : ::operator new(size + tail.size);
  }
  static void operator delete(void* block, Tail) { operator delete(block); }
  static void operator delete(void* block) {
    is_on_page_heap ? PageHeap::instance().give_back(block) : ::operator delete(block);
  }

 protected:
  char* tail() { return reinterpret_cast<char*>(static_cast<Object*>(this) + 1); }
  const char* tail() const { return reinterpret_cast<const char*>(static_cast<const Object*>(this) + 1); }

 private:
#ifdef HERDLESS_CHECKS_ADDRESSES  // which sees only into malloc's blocks
  static constexpr bool is_on_page_heap = false;
#else
  static constexpr bool is_on_page_heap = lifespan == Lifespan::of_a_page;
#endif
};

}  // namespace herdless::cache
