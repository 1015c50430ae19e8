#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace herdless::http {

// A ten-bit hash of a field name. It ignores letter case, and treats `_` as `-`. The high five bits depend
// only on the first three characters.
using Signature = uint32_t;
constexpr size_t signature_count = 1024;

[[gnu::always_inline]] constexpr Signature signature_of(std::string_view name) {
  if (name.empty()) return 0;
  const auto fold = [](char c) { return static_cast<Signature>(c == '_' ? '-' : c); };
  const Signature start = fold(name.front()) + (name.size() > 2 ? 7 * fold(name[2]) : 0);
  // With these factors, none of a browser's usual headers collides with one that herdless has a rule for.
  return start % 32 * 32 + (7 * static_cast<Signature>(name.size()) + fold(name.back())) % 32;
}

// The signatures of some names. A request is checked for about a hundred names, and this rules out nearly
// all of them without comparing any text.
class NameFilter {
 public:
  constexpr NameFilter() = default;
  // A name in the list may end in `*`.
  template <typename Names>
  constexpr explicit NameFilter(const Names& names) {
    for (const std::string_view name : names) {
      add(signature_of(name));
      if (!name.ends_with('*')) continue;
      name.size() > 3 ? void(bits_[signature_of(name) / 32] = UINT32_MAX) : bits_.fill(UINT32_MAX);
    }
  }

  constexpr void add(Signature signature) { bits_[signature / 32] |= 1U << (signature % 32); }
  [[gnu::always_inline]] constexpr bool has(Signature signature) const {
    return (bits_[signature / 32] >> (signature % 32) & 1U) != 0;
  }
  constexpr bool may_have(std::string_view name) const { return has(signature_of(name)); }
  constexpr bool overlaps(const NameFilter& other) const {
    uint32_t common = 0;
    for (size_t i = 0; i < bits_.size(); ++i) common |= bits_[i] & other.bits_[i];
    return common != 0;
  }
  constexpr NameFilter operator|(NameFilter other) const {
    for (size_t i = 0; i < bits_.size(); ++i) other.bits_[i] |= bits_[i];
    return other;
  }

 private:
  std::array<uint32_t, 32> bits_{};
};

// A list of field names, with a filter that speeds up searching it.
template <typename Names>
struct NameList {
  constexpr NameList(Names listed = {}) : names(std::move(listed)), filter(names) {}

  Names names;
  NameFilter filter;
};

template <size_t Count>
constexpr auto name_list(const std::string_view (&names)[Count]) {
  return NameList(std::to_array(names));
}

}  // namespace herdless::http
