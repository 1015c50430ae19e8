#include "cache/purge/order.hpp"

#include "http/text/text.hpp"
#include "policy/request/key.hpp"

namespace herdless::cache {

// This is long enough for a whole cache to be refreshed through a small origin.
constexpr Duration least_soft_window = 10min;

std::string Purge::encode() const {
  return concat(static_cast<int>(scope), soft ? " 1 " : " 0 ", text);
}

Purge Purge::decode(std::string_view encoded) {
  const uint64_t number = http::parse_decimal(http::take_until(encoded, ' ')).value_or(UINT64_MAX);
  const bool is_soft = http::take_until(encoded, ' ') == "1";
  if (number > static_cast<uint64_t>(Scope::pattern)) return {Scope::all, "", true};
  return {static_cast<Scope>(number), std::string(encoded), is_soft};
}

std::optional<policy::Freshness> PurgeEffect::applied_to(const policy::Freshness& times) const {
  if (strength == Overtaken::hard) return std::nullopt;
  return strength == Overtaken::softly ? softly_purged(times, at) : times;
}

std::string normal_text(Purge::Scope scope, std::string_view text) {
  if (scope == Purge::Scope::all) return "";
  if (scope == Purge::Scope::pattern) return std::string(text);
  return scope == Purge::Scope::tag ? http::lowercase(text) : policy::normal_form(text);
}

policy::Freshness softly_purged(policy::Freshness freshness, Time now) {
  if (!freshness.serves_while_revalidating(now)) return freshness;
  const Time usable_until =
      std::max(freshness.expires_at + freshness.stale_while_revalidate, now + least_soft_window);
  // Another thread may have read the clock just before this one, and must not find it fresh.
  freshness.expires_at = std::min(freshness.expires_at, std::max(now - 1s, freshness.stored_at));
  freshness.stale_while_revalidate = usable_until - freshness.expires_at;
  return freshness;
}

}  // namespace herdless::cache
