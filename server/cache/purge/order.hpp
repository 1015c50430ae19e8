#pragma once

#include <string>

#include "policy/lifetime/freshness.hpp"

namespace herdless::cache {

struct Purge {
  // The numbers are stored, on disk and in Redis.
  enum class Scope { url = 0, prefix = 1, tag = 2, all = 3, pattern = 4 };
  // As `spare_from`, for a purge that is only to be known of.
  static constexpr Time spare_all = Time::min();

  Scope scope = Scope::all;
  // A key; the start of keys; a tag, which a space and a host may follow to confine it; or a Pattern's text.
  std::string text;
  bool soft = false;
  Time spare_from = Time::max();  // entries whose fetch began from then on are left alone
};

// What a purge may ask of a page. No purge that asks for a part that is not yet known covers it.
struct Traits {
  std::string_view key;
  std::string_view tags = {};
  std::string_view head = {};  // as it is stored
};

// The form in which a purge's text, or a page's key or tag, is compared.
std::string normal_text(Purge::Scope scope, std::string_view text);

// What a soft purge leaves: a copy that is expired, and is served while it refreshes.
policy::Freshness softly_purged(policy::Freshness freshness, Time now);

}  // namespace herdless::cache
