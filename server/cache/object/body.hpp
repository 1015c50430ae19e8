#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <string_view>

#include "cache/budget/memory.hpp"
#include "cache/object/with_tail.hpp"
#include "http/message/bytes.hpp"

namespace herdless::cache {

// Bytes that only ever grow at the end, so one thread can append while others send what is there.
class Body : public boost::intrusive_ref_counter<Body>, public WithTail<Body, Lifespan::often_short> {
 public:
  // From this size up, sending from a file is quicker than copying.
  static constexpr size_t file_threshold = size_t{32} * 1024;
  enum class Place { heap, best };
  using Growing = boost::intrusive_ptr<Body>;

  static Growing with_capacity(Memory& memory, size_t capacity, Place place = Place::best);
  static Growing copy_of(Memory& memory, std::string_view data, Place place = Place::best);
  ~Body();

  // Returns false if the data does not fit, or the system is out of memory.
  bool append(std::string_view data);

  // These four are for the appending thread, and for anyone once the body is complete.
  size_t size() const { return size_; }
  size_t footprint() const;
  http::Bytes bytes() const { return bytes(0, size_); }
  // Returns this body, or a copy that takes less memory.
  Growing fitted();

  Memory& memory() const { return memory_; }
  http::Bytes bytes(size_t offset, size_t size) const;

 private:
  friend class Pin;

  Body(Memory& memory, size_t capacity, bool in_file);
  uint64_t file_offset() const { return *std::launder(reinterpret_cast<const uint64_t*>(tail())); }

  bool in_file_;  // the tail then holds only the offset
  mutable std::atomic<uint32_t> pins_{0};
  size_t size_ = 0;
  size_t capacity_;
  Memory& memory_;
};

using BodyPtr = boost::intrusive_ptr<const Body>;

// Counts a complete body as pinned, once however many readers it has.
class Pin {
 public:
  explicit Pin(BodyPtr body) : body_(std::move(body)) {
    if (body_->pins_++ == 0) body_->memory_.pinned_ += body_->size_;
  }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() {
    if (--body_->pins_ == 0) body_->memory_.pinned_ -= body_->size_;
  }

 private:
  BodyPtr body_;
};

}  // namespace herdless::cache
