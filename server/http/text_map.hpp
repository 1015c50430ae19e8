#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace herdless::http {

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};

// A map that is searched with a view, without making a string of it.
template <typename Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

}  // namespace herdless::http
