#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "http/text/hash.hpp"

namespace herdless::http {

struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return keyed_hash(text); }
};

// A map that is searched with a view, without making a string of it.
template <typename Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

}  // namespace herdless::http
