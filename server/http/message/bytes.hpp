#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace herdless::http {

// A run of body bytes that someone else owns: in memory, or in a file that the kernel can send from.
struct Bytes {
  const char* data = nullptr;
  size_t size = 0;
  int file = -1;
  uint64_t file_offset = 0;
  // True if the file is on a disk. These bytes are in the kernel's page cache now, but a later read might
  // block.
  bool is_fleeting = false;

  static Bytes of(std::string_view text) { return {text.data(), text.size()}; }
  bool in_file() const { return file >= 0; }
  std::string text() const;
  void append_to(std::string& out) const;
  void copy_to(char* out) const;

  Bytes part(size_t offset, size_t most) const {
    Bytes rest = *this;
    rest.remove_prefix(offset);
    rest.size = std::min(rest.size, most);
    return rest;
  }

  void remove_prefix(size_t count) {
    size -= count;
    if (in_file()) {
      file_offset += count;
    } else {
      data += count;
    }
  }
};

}  // namespace herdless::http
