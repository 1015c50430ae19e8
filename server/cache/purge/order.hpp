#pragma once

#include <optional>
#include <string>

#include "policy/lifetime/freshness.hpp"

namespace herdless::cache {

struct Purge {
  // These numbers are stored on disk and in Redis.
  enum class Scope { url = 0, prefix = 1, tag = 2, all = 3, pattern = 4 };
  // The `spare_from` of a purge that this node's pages have already met. It still applies to pages in Redis.
  static constexpr Time spare_all = Time::min();

  Scope scope = Scope::all;
  // A key, a prefix of keys, a tag or a Pattern's text. A space and a host after a tag confine it to that
  // host.
  std::string text;
  bool soft = false;
  Time spare_from = Time::max();  // The purge skips copies whose fetch began at this time or later.

  // The form "scope soft text", in which purges travel between processes.
  std::string encode() const;
  // A purge that this release cannot read could cover any page, so it becomes a soft purge of all of them.
  static Purge decode(std::string_view encoded);
};

// The parts of a page that purges match. An empty part is not known yet, and matches nothing.
struct Traits {
  std::string_view key;
  std::string_view tags = {};
  std::string_view head = {};  // as it is stored
};

// The strongest purge that has covered a page since its fetch began.
enum class Overtaken { no, softly, hard };

// What some purges do to one copy of a page.
struct PurgeEffect {
  Overtaken strength = Overtaken::no;
  Time at = Time::max();  // when the earliest of them came

  // Returns the copy's new times, or nothing if the copy is removed.
  std::optional<policy::Freshness> applied_to(const policy::Freshness& times) const;
};

// The form in which a purge's text is compared with a page's key or tag.
std::string normal_text(Purge::Scope scope, std::string_view text);

// A soft purge makes a copy expire, and lets it be served while it is refreshed.
policy::Freshness softly_purged(policy::Freshness freshness, Time now);

}  // namespace herdless::cache
