#pragma once

#include <cstddef>
#include <new>

namespace herdless::cache {

struct Tail {
  size_t size;
};

// For an object whose bytes follow it in the same allocation, which `new (Tail{size}) Object` makes.
// Against a std::string member, that saves 48 bytes and a cache miss.
template <typename Object>
class WithTail {
 public:
  static void* operator new(size_t size, Tail tail) { return ::operator new(size + tail.size); }
  static void operator delete(void* block, Tail) { ::operator delete(block); }
  static void operator delete(void* block) { ::operator delete(block); }

 protected:
  char* tail() { return reinterpret_cast<char*>(static_cast<Object*>(this) + 1); }
  const char* tail() const { return reinterpret_cast<const char*>(static_cast<const Object*>(this) + 1); }
};

}  // namespace herdless::cache
