#include "http/message/bytes.hpp"

#include <unistd.h>

#include <stdexcept>

namespace herdless::http {

std::string Bytes::text() const {
  std::string out;
  append_to(out);
  return out;
}

void Bytes::append_to(std::string& out) const {
  if (!in_file()) return void(out.append(data, size));
  out.resize(out.size() + size);
  copy_to(out.data() + out.size() - size);
}

void Bytes::copy_to(char* out) const {
  if (!in_file()) return void(std::copy_n(data, size, out));
  if (pread(file, out, size, static_cast<off_t>(file_offset)) != static_cast<ssize_t>(size))
    throw std::runtime_error("cannot read a stored body");
}

}  // namespace herdless::http
