#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "cache/memory.hpp"
#include "http/bytes.hpp"

namespace herdless::cache {

// Bytes that only ever grow at the end, so one thread can append while others send what is there.
class Body {
 public:
  // From here up, sending from a file beats copying.
  static constexpr size_t file_threshold = size_t{32} * 1024;
  enum class Place { heap, best };

  Body(Memory& memory, size_t capacity, Place place);
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  ~Body();

  static std::shared_ptr<Body> copy_of(Memory& memory, std::string_view data, Place place = Place::best);

  // False if it does not fit, or the system is out of memory.
  bool append(std::string_view data);

  // These three are for the appending thread, and for anyone once the body is complete.
  size_t size() const { return size_; }
  size_t footprint() const { return charge_.bytes(); }
  std::string text() const;

  size_t capacity() const { return capacity_; }
  bool in_file() const { return !heap_ && capacity_ > 0; }
  http::Bytes bytes(size_t offset, size_t size) const;

 private:
  std::unique_ptr<char[]> heap_;
  uint64_t file_offset_ = 0;
  size_t size_ = 0;
  size_t capacity_;
  Charge charge_;
};

using BodyPtr = std::shared_ptr<const Body>;

}  // namespace herdless::cache
