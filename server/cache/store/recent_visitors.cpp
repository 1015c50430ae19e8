#include "cache/store/recent_visitors.hpp"

#include "http/text/hash.hpp"
#include "policy/request/key.hpp"

namespace herdless::cache {
namespace {

constexpr Duration visitors_remembered = 12h;
constexpr size_t longest_lines = 2048;
// The count is capped, so that a kind of visitor that has stopped coming is soon replaced.
constexpr int highest_score = 1000;

size_t hash_of_site(std::string_view key) {
  return http::keyed_hash(key.substr(0, key.size() - policy::target_in(key).size()));
}

}  // namespace

void RecentVisitors::note(const policy::Request& request, const Answer& answer, Time now) {
  namespace audience = policy::audience;
  const std::string_view digests = audience::headers_in(answer.vary, answer.values);
  if (request.is_own() || (digests.empty() && !policy::vary_lists(answer.vary, audience::headers))) return;
  Profile profile{{}, digests.empty() ? "" : audience::header_lines(request, answer.vary)};
  if (profile.lines.size() > longest_lines) return;
  policy::append_network(profile.network, request.addresses());
  const size_t site = hash_of_site(request.key);
  const policy::Asker asker = digests.empty() ? policy::Asker() : request.asker();
  SiteProfile& place =
      places_[(site + http::keyed_hash(digests) + 3 * http::keyed_hash(profile.network)) % places_.size()];

  // Workers do not wait for each other here, since the next fetch says the same again.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  if (place.site != site || place.digests != digests || place.profile.network != profile.network) {
    if (now < place.forgotten_at && --place.profile.score > 0) return;
    place = {site, std::string(digests), std::move(profile), asker, {}};
  }
  place.profile.is_from_several_clients |= asker != place.first_asker;
  place.forgotten_at = now + visitors_remembered;
  if (++place.profile.score < highest_score) return;
  for (SiteProfile& each : places_) each.profile.score /= each.site == site ? 2 : 1;
}

template <typename Score>
auto RecentVisitors::best(std::string_view key, Time now, const Score& score) const
    -> std::optional<Profile> {
  const auto rank = [&, site = hash_of_site(key)](const SiteProfile& place) -> int {
    return place.site == site && now < place.forgotten_at ? score(place) : 0;
  };
  const std::lock_guard lock(mutex_);
  const SiteProfile& found = *std::ranges::max_element(places_, {}, rank);
  return rank(found) > 0 ? std::optional(found.profile) : std::nullopt;
}

std::optional<RecentVisitors::Profile> RecentVisitors::with_headers_of(std::string_view key,
                                                                       const Answer& answer, Time now) const {
  const std::string_view digests = policy::audience::headers_in(answer.vary, answer.values);
  if (digests.empty()) return Profile();
  return best(key, now, [&](const SiteProfile& place) { return place.digests == digests; });
}

std::optional<RecentVisitors::Profile> RecentVisitors::usual(std::string_view key, Time now) const {
  return best(key, now, [](const SiteProfile& place) {
    return place.digests.empty() || place.profile.is_from_several_clients ? place.profile.score + 1 : 0;
  });
}

bool RecentVisitors::has_any_from_internet(std::string_view key, Time now) const {
  return best(key, now, [](const SiteProfile& place) { return place.profile.network.empty(); }).has_value();
}

}  // namespace herdless::cache
