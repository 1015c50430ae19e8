#include "advice/proof.hpp"

#include "advice/digest.hpp"
#include "policy/sharing/shared_fetch.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::advice {
namespace {

// This is more than the number of renders that fit in the survey while herdless is caching.
constexpr size_t most_senders = 20'000;
// A restriction by a cookie or a header affects only the requests that have it. One by the address affects
// every request, so it needs more networks.
constexpr size_t visitors_for_a_proof = 2;
constexpr size_t networks_for_an_address = 3;
// An edit changes a page once, so it never brings back content that another visitor's render had replaced.
// Such a return is part of every proof about a cookie or a header. Unless the page shows the value itself,
// these three make it unlikely that content which is chosen at random seems to follow a feature.
constexpr size_t returns_without_an_echo = 2;
constexpr size_t repeats_without_an_echo = 5;
constexpr size_t returns_for_common_content = 6;
// This bounds the work for one page.
constexpr size_t most_suspects = 16;

// Renders that the cache would store as one and the same copy, in order.
using RendersOfCopy = std::vector<const Render*>;

const Trait* trait_in(const Traits& traits, const Feature& feature) {
  const auto found = std::ranges::find(traits, feature, &Trait::feature);
  return found != traits.end() ? &*found : nullptr;
}

const Feature& address_feature() {
  static const Feature address{Feature::Kind::visitor, std::string(Feature::address)};
  return address;
}

bool shows_its_address(const Render& render) {
  const Trait* address = trait_in(render.traits, address_feature());
  return address != nullptr && address->is_echoed;
}

// Replays each render through the real policy. One that is never shared, or that is already kept apart from
// the others, is therefore no evidence.
struct SharedRenders {
  SharedRenders(const PageSamples& page, const policy::Routes& routes) {
    for (const Render& render : page.renders) {
      http::RequestHead head = request_with(render.traits, page.url.authority, page.url.target);
      const policy::Request request = policy::classify(head, {.scheme = page.url.scheme}, routes);
      if (request.bypass || request.has_extras()) continue;
      const http::Date date = http::parse_date(render.answer.fields.value("Date"), {}).value_or(http::Date());
      const policy::Verdict verdict = policy::judge(request, render.answer, date);
      if (verdict.refusal || policy::may_depend_on_asker(render.answer.status)) continue;
      by_copy[concat(request.key, '\n', verdict.vary, '\n', policy::variant_values(request, verdict.vary))]
          .push_back(&render);
      has_shared_address |= shows_its_address(render) && is_bare(render.traits) &&
                            !has_kind(render.traits, Feature::Kind::parameter) &&
                            !policy::may_show_address(verdict.vary, render.answer.fields);
    }
  }

  std::map<std::string, RendersOfCopy> by_copy;
  bool has_shared_address = false;
};

// Counts the networks whose visitors did, or did not, find their address in the page. A sample has only the
// first half of an IPv6 address, and a private address may be in any page by chance, so neither counts.
size_t networks_that_saw(const PageSamples& page, const Senders& senders, bool their_address) {
  std::set<uint32_t> networks;
  for (const Render& render : page.renders) {
    const auto sender = senders.of(render);
    if (sender && sender->is_public && sender->is_ipv4 && render.answer.status == 200 &&
        !has_kind(render.traits, Feature::Kind::parameter) && shows_its_address(render) == their_address)
      networks.insert(sender->network);
  }
  return networks.size();
}

// The test of one cookie or header against the renders of one copy.
class FeatureTrial {
 public:
  FeatureTrial(const RendersOfCopy& renders, const Feature& feature, const Senders& senders) {
    for (const Render* render : renders) {
      const Trait* trait = trait_in(render->traits, feature);
      Case& own = cases_.emplace_back(Case{render});
      if (trait == nullptr) continue;
      own.value = trait->value;
      own.is_echoed = trait->is_echoed;
      // All of a public network counts as one visitor. On a private network, which includes everyone behind
      // a proxy that is not trusted, only the values tell visitors apart.
      if (const auto sender = senders.of(*render))
        own.visitor = sender->is_public ? sender->network : trait->value;
    }
  }

  bool has_enough_visitors() const {
    return count_visitors([](const Case&) { return true; }) >= visitors_for_a_proof;
  }

  bool is_proved() const {
    std::set<uint32_t> slots;
    for (const Case& each : cases_) {
      for (const Change& change : each.render->changes) slots.insert(change.slot);
    }
    return std::ranges::any_of(slots, [&](uint32_t slot) { return is_proved_by(slot); });
  }

 private:
  using Value = std::optional<uint32_t>;  // empty for a request without the feature
  struct Case {
    const Render* render;
    Value value = {};
    std::optional<uint32_t> visitor = {};
    bool is_echoed = false;
  };

  template <typename Test>
  size_t count_visitors(const Test& test) const {
    std::set<uint32_t> visitors;
    for (const Case& each : cases_) {
      if (each.visitor && test(each)) visitors.insert(*each.visitor);
    }
    return visitors.size();
  }

  bool is_proved_by(uint32_t slot) const {
    std::map<Value, uint32_t> content_by_value;
    std::map<uint32_t, size_t> values_by_content;
    size_t returns = 0;
    uint32_t last = 0;
    bool has_words = false;
    for (const Case& each : cases_) {
      const Change change = change_at(each.render->changes, slot);
      const auto [known, is_new] = content_by_value.emplace(each.value, change.content);
      if (known->second != change.content) return false;
      if (is_new) ++values_by_content[change.content];
      if (!is_new && change.content != last) ++returns;
      last = change.content;
      // A lone number may be a count or a render time, which is often higher for members.
      has_words |= change.content != 0 && (!change.has_number || change.has_random || change.words > 2);
    }

    // Each visitor gets content that nobody else does, such as a name.
    if (values_by_content.size() > visitors_for_a_proof && returns > 0) {
      const auto is_own = [&](const Case& each) {
        return values_by_content.at(content_by_value.at(each.value)) == 1;
      };
      const auto is_own_echo = [&](const Case& each) { return each.is_echoed && is_own(each); };
      if (count_visitors(is_own_echo) >= visitors_for_a_proof) return true;
      if (has_words && returns >= returns_without_an_echo &&
          cases_.size() - content_by_value.size() >= repeats_without_an_echo &&
          count_visitors(is_own) >= visitors_for_a_proof)
        return true;
    }
    // Everyone with the feature gets content that nobody without it does, such as an article for members.
    const auto plain = content_by_value.find(Value());
    return has_words && returns >= returns_for_common_content && plain != content_by_value.end() &&
           values_by_content.at(plain->second) == 1;
  }

  std::vector<Case> cases_;
};

// A setting would read a star as a wildcard.
bool can_be_named(const Feature& feature) {
  return (feature.kind == Feature::Kind::cookie || feature.kind == Feature::Kind::header) &&
         std::ranges::all_of(feature.name, [](char c) { return c > ' ' && c <= '~' && c != '*'; });
}

// Members often send several cookies, each of which fits the evidence. The one that the fewest requests have
// costs the fewest hits. If it is the wrong one, the right one is proved later.
std::optional<Feature> narrowest_cause(const PageSamples& page, const RendersOfCopy& renders,
                                       const Senders& senders) {
  std::map<Feature, size_t> carriers;
  for (const Render* render : renders) {
    for (const Trait& trait : render->traits) {
      if (can_be_named(trait.feature)) ++carriers[trait.feature];
    }
  }
  std::optional<std::tuple<std::ptrdiff_t, bool, Feature>> best;
  size_t suspects = 0;
  for (const auto& each : carriers) {
    if (each.second < visitors_for_a_proof) continue;
    const Feature& feature = each.first;
    const FeatureTrial trial(renders, feature, senders);
    if (!trial.has_enough_visitors()) continue;
    if (++suspects > most_suspects) break;
    if (!trial.is_proved()) continue;
    const auto has_it = [&](const Traits& traits) { return trait_in(traits, feature) != nullptr; };
    const std::tuple rank(std::ranges::count_if(page.some_requests, has_it),
                          !policy::is_like_session(feature.name), feature);
    if (!best || rank < *best) best = rank;
  }
  if (!best) return std::nullopt;
  return std::get<Feature>(*best);
}

}  // namespace

void Senders::add(std::string_view client) {
  const bool is_ipv4 = client.find(':') == std::string_view::npos;
  const char separator = is_ipv4 ? '.' : ':';
  const size_t first = client.find(separator);
  if (first == std::string_view::npos) return;
  by_address_[digest_of(client)] = {
      digest_of(client.substr(0, client.find(separator, first + 1))),
      policy::placeholder_for(http::before(client, '/')) == policy::internet_placeholder, is_ipv4};
}

void Senders::trim(const Survey& survey) {
  if (by_address_.size() <= most_senders) return;
  std::unordered_map<uint32_t, Sender> kept;
  for (const auto& [name, page] : survey.pages()) {
    for (const Render& render : page.renders) {
      const Trait* address = trait_in(render.traits, address_feature());
      if (address != nullptr && kept.size() < most_senders / 2)
        kept.insert(by_address_.extract(address->value));
    }
  }
  by_address_ = std::move(kept);
}

std::optional<Senders::Sender> Senders::of(const Render& render) const {
  const Trait* address = trait_in(render.traits, address_feature());
  const auto found = address != nullptr ? by_address_.find(address->value) : by_address_.end();
  if (found == by_address_.end()) return std::nullopt;
  return found->second;
}

// The User-Agent is never a cause. Anyone can claim any browser, and a copy for each would be no cache at
// all.
std::optional<Feature> proved_cause(const PageSamples& page, const policy::Routes& routes,
                                    const Senders& senders) {
  const auto is_suspect = [](const Render& each) { return !is_bare(each.traits) || shows_its_address(each); };
  if (std::cmp_less(std::ranges::count_if(page.renders, is_suspect), visitors_for_a_proof))
    return std::nullopt;
  const SharedRenders shared(page, routes);
  if (shared.has_shared_address && networks_that_saw(page, senders, true) >= networks_for_an_address &&
      !is_seen_without_address(page, senders))
    return address_feature();
  for (const auto& [copy, renders] : shared.by_copy) {
    if (auto cause = narrowest_cause(page, renders, senders)) return cause;
  }
  return std::nullopt;
}

bool is_seen_without_address(const PageSamples& page, const Senders& senders) {
  return networks_that_saw(page, senders, false) > 0;
}

std::optional<std::string> key_that_shows_credentials(const observe::RenderSample& sample,
                                                      const PageSamples& page, const policy::Routes& routes) {
  const auto is_shown = [](const Trait& each) {
    return each.is_echoed && !each.is_short && can_be_named(each.feature);
  };
  const auto may_be_its_render = [&](const Render& each) {
    return each.at == sample.request.at && std::ranges::any_of(each.traits, is_shown);
  };
  if (std::ranges::none_of(page.renders, may_be_its_render)) return std::nullopt;
  http::RequestHead head = sample.request.head;
  const policy::Request request = policy::classify(head, {.scheme = sample.request.scheme}, routes);
  const http::Date date = http::parse_date(sample.answer.fields.value("Date"), {}).value_or(http::Date());
  if (request.bypass || !request.is_personal() || request.has_extras() ||
      policy::judge(request, sample.answer, date).refusal)
    return std::nullopt;
  for (const Trait& sent : traits_of(head)) {
    const std::string& name = sent.feature.name;
    const bool is_credential =
        sent.feature.kind == Feature::Kind::cookie
            ? policy::role_of_cookie(name, *request.route) == policy::CookieRole::credential
            : policy::lists_header(request.route->credential_headers, name);
    const auto shows_it = [&](const Render& each) {
      const Trait* trait = trait_in(each.traits, sent.feature);
      return trait != nullptr && trait->value == sent.value && is_shown(*trait);
    };
    if (is_credential && std::ranges::any_of(page.renders, shows_it)) return request.key;
  }
  return std::nullopt;
}

}  // namespace herdless::advice
