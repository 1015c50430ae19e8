#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace herdless::http {

// The initials and lengths of some field names. A request is checked for about a hundred names, and this
// rules out nearly all of them without comparing any text. It ignores case, and takes `_` for `-`.
class NameFilter {
 public:
  constexpr NameFilter() = default;
  // A name in the list may end in `*`.
  template <typename Names>
  constexpr explicit NameFilter(const Names& names) {
    for (const std::string_view name : names) {
      if (name == "*") lengths_.fill(UINT32_MAX);
      lengths_[initial_of(name)] |= name.ends_with('*') ? UINT32_MAX : length_bit(name);
    }
  }

  constexpr void add(std::string_view name) { lengths_[initial_of(name)] |= length_bit(name); }
  constexpr bool may_have(std::string_view name) const { return (lengths_[initial_of(name)] & length_bit(name)) != 0; }

 private:
  static constexpr size_t initial_of(std::string_view name) {
    return name.empty() || name.front() == '_' ? '-' % 32 : static_cast<unsigned char>(name.front()) % 32;
  }
  static constexpr uint32_t length_bit(std::string_view name) { return 1U << (name.size() % 32); }

  std::array<uint32_t, 32> lengths_{};  // a bit for each length, by initial
};

// Field names to look another up in.
template <typename Names>
struct NameList {
  constexpr NameList(Names listed) : names(std::move(listed)), filter(names) {}

  Names names;
  NameFilter filter;
};

template <size_t Count>
constexpr auto name_list(const std::string_view (&names)[Count]) {
  return NameList(std::to_array(names));
}

}  // namespace herdless::http
