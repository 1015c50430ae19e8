#include "cache/body.hpp"

#include <cstring>
#include <stdexcept>

#include "cache/body_file.hpp"

namespace herdless::cache {

Body::Body(Memory& memory, size_t capacity, Place place)
    : capacity_(capacity), charge_(memory, shared_size<Body>) {
  if (place == Place::best && capacity >= file_threshold && BodyFile::instance().usable()) {
    file_offset_ = BodyFile::instance().reserve(capacity);
  } else if (capacity > 0) {
    heap_ = std::make_unique_for_overwrite<char[]>(capacity);
    charge_.set(shared_size<Body> + heap_size(capacity));
  }
}

Body::~Body() {
  if (!in_file()) return;
  BodyFile::instance().release(file_offset_, capacity_);
  BodyFile::instance().held -= size_;
}

std::shared_ptr<Body> Body::copy_of(Memory& memory, std::string_view data, Place place) {
  auto body = std::make_shared<Body>(memory, data.size(), place);
  return body->append(data) ? body : copy_of(memory, data, Place::heap);
}

bool Body::append(std::string_view data) {
  if (data.empty()) return true;
  if (data.size() > capacity_ - size_) return false;
  if (in_file()) {
    BodyFile& file = BodyFile::instance();
    if (!file.write(file_offset_ + size_, data)) return false;
    file.held += data.size();
    charge_.set(shared_size<Body> + file.whole_pages(size_ + data.size()));
  } else {
    std::memcpy(&heap_[size_], data.data(), data.size());
  }
  size_ += data.size();
  return true;
}

std::string Body::text() const {
  if (!in_file()) return {heap_.get(), size_};
  std::string out(size_, '\0');
  if (!BodyFile::instance().read(file_offset_, out.data(), size_))
    throw std::runtime_error("cannot read a stored body");
  return out;
}

http::Bytes Body::bytes(size_t offset, size_t size) const {
  if (in_file()) return {nullptr, size, BodyFile::instance().descriptor(), file_offset_ + offset};
  return {heap_.get() + offset, size};
}

}  // namespace herdless::cache
