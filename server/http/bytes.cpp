#include "http/bytes.hpp"

#include <unistd.h>

#include <stdexcept>

namespace herdless::http {

std::string Bytes::text() const {
  if (!in_file()) return {data, size};
  std::string out(size, '\0');
  if (pread(file, out.data(), size, static_cast<off_t>(file_offset)) != static_cast<ssize_t>(size))
    throw std::runtime_error("cannot read a stored body");
  return out;
}

}  // namespace herdless::http
