#pragma once

#include <boost/crc.hpp>
#include <string_view>

namespace herdless::fleet {

constexpr size_t slot_count = 16384;

// Redis Cluster hashes the text between the first braces if there is any, and otherwise the whole key.
inline size_t slot_of(std::string_view key) {
  const size_t open = key.find('{');
  const size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
  boost::crc_xmodem_t sum;
  sum.process_bytes(key.data(), key.size());
  return sum.checksum() % slot_count;
}

}  // namespace herdless::fleet
