#pragma once

#include <cstring>
#include <string_view>
#include <vector>

namespace herdless::cache {

// A list of texts, each with a small head, in one allocation. Nodes and strings would take three times as
// much.
template <typename Head>
class PackedList {
 public:
  size_t bytes() const { return bytes_.size(); }

  void push_back(const Head& head, std::string_view text) {
    const Start start{head, text.size()};
    // A vector that grows by itself would double.
    if (const size_t size = bytes() + sizeof(start) + text.size(); size > bytes_.capacity())
      bytes_.reserve(size + size / 8);
    const char* const start_bytes = reinterpret_cast<const char*>(&start);
    bytes_.insert(bytes_.end(), start_bytes, start_bytes + sizeof(start));
    bytes_.insert(bytes_.end(), text.begin(), text.end());
  }

  template <typename Visit>
  void for_each(const Visit& visit) const {
    Start start{};
    for (size_t at = 0; at < bytes(); at += sizeof(start) + start.size) {
      std::memcpy(&start, &bytes_[at], sizeof(start));
      visit(start.head, std::string_view(bytes_.data() + at + sizeof(start), start.size));
    }
  }

 private:
  struct Start {
    Head head;
    size_t size;
  };

  std::vector<char> bytes_;
};

}  // namespace herdless::cache
