#pragma once

#include <string>

#include "policy/freshness.hpp"

namespace herdless::cache {

struct Purge {
  // The numbers are stored, in the snapshot and in Redis.
  enum class Scope { url = 0, prefix = 1, tag = 2, all = 3 };
  // As `spare_from`, for a purge that is only to be known of.
  static constexpr Time spare_all = Time::min();

  Scope scope = Scope::all;
  std::string text;  // a key, the start of keys, or a tag
  bool soft = false;
  Time spare_from = Time::max();  // entries whose fetch began from then on are left alone
};

// The form in which a purge's text, or a page's key or tag, is compared.
std::string normal_text(Purge::Scope scope, std::string_view text);

// What a soft purge leaves: a copy that is expired, and is served while it refreshes.
policy::Freshness softly_purged(policy::Freshness freshness, Time now);

}  // namespace herdless::cache
