#include "cache/object/body.hpp"

#include <cstring>

#include "cache/object/body_file.hpp"

namespace herdless::cache {

Body::Body(Memory& memory, size_t capacity, bool in_file)
    : in_file_(in_file), capacity_(capacity), memory_(memory) {
  memory_.recount(0, footprint());
}

Body::Growing Body::with_capacity(Memory& memory, size_t capacity, Place place) {
  if (place == Place::heap || capacity < file_threshold || !BodyFile::instance().usable())
    return new (Tail{capacity}) Body(memory, capacity, false);
  Growing body = new (Tail{sizeof(uint64_t)}) Body(memory, capacity, true);
  new (body->tail()) uint64_t(BodyFile::instance().reserve(capacity));
  return body;
}

Body::~Body() {
  memory_.recount(footprint(), 0);
  if (!in_file_) return;
  BodyFile::instance().release(file_offset(), capacity_);
  BodyFile::instance().held -= size_;
}

Body::Growing Body::copy_of(Memory& memory, std::string_view data, Place place) {
  Growing body = with_capacity(memory, data.size(), place);
  return body->append(data) ? body : copy_of(memory, data, Place::heap);
}

bool Body::append(std::string_view data) {
  if (data.empty()) return true;
  if (data.size() > capacity_ - size_) return false;
  if (in_file_) {
    if (!BodyFile::instance().write(file_offset() + size_, data)) return false;
    BodyFile::instance().held += data.size();
  } else {
    std::memcpy(tail() + size_, data.data(), data.size());
  }
  const size_t before = footprint();
  size_ += data.size();
  memory_.recount(before, footprint());
  return true;
}

size_t Body::footprint() const {
  return in_file_ ? heap_size(sizeof(Body) + sizeof(uint64_t)) + BodyFile::instance().whole_pages(size_)
                  : heap_size(sizeof(Body) + capacity_);
}

Body::Growing Body::fitted() {
  // In the file, room that is not used costs nothing.
  const bool fits = in_file_ ? size_ >= file_threshold : size_ == capacity_;
  return fits ? Growing(this) : copy_of(memory_, bytes().text());
}

http::Bytes Body::bytes(size_t offset, size_t size) const {
  if (in_file_) return {nullptr, size, BodyFile::instance().descriptor(), file_offset() + offset};
  return {tail() + offset, size};
}

}  // namespace herdless::cache
