// The advice on pages that the app does not let herdless share.

#include "advice/route_writer.hpp"
#include "http/message/cookies.hpp"
#include "policy/request/request.hpp"

namespace herdless::advice {
namespace {

using policy::Reason;
using NameSet = std::set<std::string>;

constexpr size_t enough_to_force = 3;  // pairs of equal renders
constexpr size_t most_names_to_bypass = 40;

bool is_refused_by_directive(Reason reason) {
  return reason == Reason::private_response || reason == Reason::no_store || reason == Reason::no_cache ||
         reason == Reason::zero_lifetime;
}

// Returns the cookie that the page gave to strangers, or an empty string.
std::string session_started_by(const PageEvidence& page, const RouteWriter& writer) {
  for (const Render& render : page.samples->renders) {
    for (const http::Field field : render.answer.fields) {
      std::string name(http::is_set_cookie(field) ? http::set_cookie_name(field) : "");
      if (writer.draft.survey.sessions().cookie_names().contains(name) &&
          policy::role_of_cookie(name, writer.route_of(page)) != policy::CookieRole::ignored)
        return name;
    }
  }
  return "";
}

// What would happen to one path if every visitor who is not signed in got the page of a newcomer, who is a
// visitor without any of the app's cookies.
class ForcingTrial {
 public:
  ForcingTrial(const Survey& survey, const policy::Route& route) : survey_(survey), route_(route) {}

  void add(const PageEvidence& page) {
    std::map<Query, std::vector<const Render*>> by_query;
    for (const Render& render : page.samples->renders) {
      Query query;
      for (const Trait& trait : render.traits) {
        if (trait.feature.kind == Feature::Kind::parameter || trait.feature.kind == Feature::Kind::header)
          query.emplace_back(trait.feature, trait.value);
      }
      by_query[query].push_back(&render);
      is_unfit_ |= render.control().is_private && cookies_of(render).empty();
    }
    // The advice on headers has left this page out, since it was never cached.
    for (const Comparison& each : page.analysis.comparisons) {
      is_unfit_ |= each.result != Comparison::Result::same &&
                   std::cmp_equal(std::ranges::count(each.features, Feature::Kind::header, &Feature::kind),
                                  each.features.size());
    }
    for (const Traits& traits : page.samples->some_requests) {
      for (const Trait& trait : traits) {
        if (trait.feature.kind == Feature::Kind::parameter &&
            !policy::matches_any(route_.ignored_parameters, trait.feature.name))
          uses_.try_emplace(trait.feature.name);
      }
    }
    for (const auto& [query, renders] : by_query) compare(query, renders, page.analysis.nonces);
  }

  // It also chooses the parameters that keep forms off the route, where some do.
  bool succeeds() {
    for (const auto& [form, may_have_a_token] : forms_) {
      const auto rarest = std::ranges::min_element(form, {}, [&](const auto& name) { return uses_[name]; });
      if (rarest != form.end() && 2 * uses_[*rarest] < same) {
        parameters.insert(*rarest);
      } else if (may_have_a_token) {
        return false;
      } else {
        // A wiki shows its login form in place of each page that strangers may not read.
        shares_a_form = true;
      }
    }
    for (const auto& [name, count] : uses_) {
      if (count == 0) parameters.insert(name);
    }
    // A few differences are edits.
    return !is_unfit_ && same > 4 * different_;
  }

  bool shares_a_form = false;
  size_t same = 0;                // renders for strangers that were equal to a newcomer's
  size_t changed_by_session = 0;  // and those that were not, for a stranger with a session
  NameSet cookies;                // all that may be credentials, except the session
  NameSet logins;                 // those of them that changed the page
  NameSet parameters;             // those that must bypass the cache

 private:
  using Query = std::vector<std::pair<Feature, uint32_t>>;

  NameSet cookies_of(const Render& render) const {
    NameSet names;
    for (const Trait& trait : render.traits) {
      if (trait.feature.kind == Feature::Kind::cookie &&
          policy::role_of_cookie(trait.feature.name, route_) != policy::CookieRole::ignored)
        names.insert(trait.feature.name);
    }
    return names;
  }

  void compare(const Query& query, const std::vector<const Render*>& renders, const Nonces& nonces) {
    NameSet names;
    for (const auto& [feature, value] : query) {
      if (feature.kind == Feature::Kind::parameter &&
          !policy::matches_any(route_.ignored_parameters, feature.name))
        names.insert(feature.name), uses_.try_emplace(feature.name);
    }
    // Few visitors are new, so one with a stranger's session may have to stand in.
    auto found = std::ranges::find_if(renders, [&](const Render* each) { return cookies_of(*each).empty(); });
    if (found == renders.end()) {
      found = std::ranges::find_if(
          renders, [&](const Render* each) { return survey_.sessions().is_from_a_stranger(each->traits); });
    }
    const Render* const model = found != renders.end() ? *found : nullptr;
    for (const Render* render : renders) {
      NameSet others = cookies_of(*render);
      const bool is_newcomer = others.empty();
      std::erase_if(others,
                    [&](const auto& name) { return survey_.sessions().cookie_names().contains(name); });
      cookies.insert(others.begin(), others.end());
      if (render->has_form && others.empty()) forms_.try_emplace(names, false);
      if (model == nullptr || render == model || model->answer.status != 200) continue;
      bool differs = false;
      for_each_difference(model->changes, render->changes, [&](const Change& one, const Change& other) {
        differs |= !nonces.contains(one.slot) || one.has_secret || other.has_secret;
      });
      for (const std::string& name : others) {
        if (differs && survey_.may_be_a_login(name)) logins.insert(name);
      }
      if (!others.empty()) continue;
      if (model->has_form) {
        forms_[names] |= differs;
        continue;
      }
      ++(!differs ? same : is_newcomer ? different_ : changed_by_session);
      for (const std::string& name : names) uses_[name] += differs ? 0 : 1;
    }
  }

  const Survey& survey_;
  const policy::Route& route_;
  size_t different_ = 0;  // between newcomers
  bool is_unfit_ = false;
  std::map<std::string, size_t> uses_;  // by parameter, how many of the equal renders had it
  // By the parameters of each query that gave strangers a form: whether it differed between them.
  std::map<NameSet, bool> forms_;
};

// Returns nothing if some name cannot be written, since a request with it would then be served from the
// cache.
std::optional<std::string> bypass_list(NameSet names, const policy::Names& present) {
  const auto is_plain = [](const std::string& name) {
    return http::is_token(name) && name.find_first_of("*$") == std::string::npos;
  };
  if (names.size() > most_names_to_bypass || !std::ranges::all_of(names, is_plain)) return std::nullopt;
  names.insert(present.begin(), present.end());
  return yaml_list(policy::Names(names.begin(), names.end()));
}

}  // namespace

// Only the operator may overrule the app, so this is never more than an offer.
void offer_to_force(RouteWriter& writer, const RouteScope& scope, const Pages& pages) {
  Draft& draft = writer.draft;
  if (scope.item || !draft.config().preset.empty()) return;
  const policy::Route route = draft.defaults();
  std::multimap<std::string, const PageEvidence*> single_queries;
  for (const PageEvidence& page : draft.evidence.pages) {
    if (page.samples->is_of_one_query) single_queries.emplace(page.samples->url.text(), &page);
  }

  Pages alike;
  std::set<const PageEvidence*> unfit;
  NameSet cookies, logins, parameters;
  size_t same = 0, changed_by_session = 0;
  bool shares_a_form = false;
  for (const PageEvidence* page : pages) {
    const Reason refusal = writer.refusal_of(*page);
    const bool is_candidate = (refusal == Reason::set_cookie || is_refused_by_directive(refusal)) &&
                              http::media_type(page->samples->last_answer().fields) == "text/html" &&
                              page->analysis.visitor_features.empty() &&
                              !page->samples->history.alternates() &&
                              !session_started_by(*page, writer).empty();
    if (!is_candidate) {
      unfit.insert(page);
      continue;
    }
    ForcingTrial trial(draft.survey, route);
    trial.add(*page);
    const auto [first, end] = single_queries.equal_range(page->samples->url.text());
    for (auto each = first; each != end; ++each) trial.add(*each->second);
    cookies.merge(trial.cookies);
    if (!trial.succeeds()) {
      if (page->samples->renders.size() > 1 || page->samples->renders.front().has_form) unfit.insert(page);
      continue;
    }
    alike.push_back(page);
    shares_a_form |= trial.shares_a_form;
    logins.merge(trial.logins), parameters.merge(trial.parameters);
    same += trial.same, changed_by_session += trial.changed_by_session;
  }
  for (const std::string& name : cookies) {
    const auto own = draft.evidence.features.find({Feature::Kind::cookie, name});
    if (own != draft.evidence.features.end() && own->second.different > 0 &&
        draft.survey.may_be_a_login(name))
      logins.insert(name);
  }
  // Without a cookie of their own, members could not be told from strangers, and would seem signed out.
  if (same < enough_to_force || logins.empty()) return;
  const std::optional<std::string> cookie_list = bypass_list(cookies, route.bypass_cookies);
  const std::optional<std::string> parameter_list = bypass_list(parameters, route.bypass_parameters);
  if (!cookie_list || !parameter_list || !route.bypass_headers.empty()) return;

  Finding finding{Finding::Level::unsure, "force", concat(scope.host, "/*"),
                  concat("The app forbids caching ", named(alike), ", yet strangers got the same in ",
                         counted(same, "comparison"), ", and members have cookie ", *logins.begin(),
                         ". A forced route would share the strangers' copy and pass members on."),
                  same};
  if (changed_by_session > 0) {
    append(finding.text, " In ", counted(changed_by_session, "comparison"),
           " the session alone changed the page, and those visitors would get a new visitor's page.");
  }
  if (shares_a_form) append(finding.text, " Some of these pages have a form, which must need no token.");
  finding.risk =
      "A member without that cookie would seem signed out there, and a form that was not seen may fail.";
  if (!draft.offer(finding)) return;
  const auto is_safe = [&](const std::string& folder) {
    return std::ranges::none_of(writer.pages_under(folder), [&](auto* page) { return unfit.contains(page); });
  };
  RouteSettings settings{{"ttl", "30s"},
                         {"ttl_mode", "force"},
                         {"cookies", concat("{bypass: ", *cookie_list, '}')},
                         {"headers", "{bypass: [credentials]}"}};
  if (!parameters.empty()) settings["query"] = concat("{bypass: ", *parameter_list, '}');
  writer.add_route(scope, patterns_for(alike, writer.folders_of(scope, alike, "", SIZE_MAX, is_safe)),
                   settings, finding);
}

void note_changes_for_the_app(RouteWriter& writer) {
  Pages with_session, forbidden, without_lifetime;
  bool has_token = false;
  for (const PageEvidence* page : writer.pages()) {
    const Reason reason = writer.refusal_of(*page);
    // A page with a form is right to start a session.
    if (!session_started_by(*page, writer).empty() &&
        std::ranges::all_of(page->samples->renders, &Render::has_form))
      continue;
    if ((reason == Reason::set_cookie || is_refused_by_directive(reason)) &&
        !session_started_by(*page, writer).empty()) {
      with_session.push_back(page);
      has_token |= page->analysis.may_contain_secrets;
    } else if (is_refused_by_directive(reason)) {
      forbidden.push_back(page);
    } else if (reason == Reason::no_lifetime && !writer.draft.config().preset.empty()) {
      without_lifetime.push_back(page);
    }
  }
  const auto note = [&](const Pages& pages, std::string text) {
    writer.draft.report({Finding::Level::note, "pages", first_of(pages), std::move(text), renders_of(pages)});
  };
  // `public` would be shorter to say, but it gives the strangers' page to members too.
  constexpr std::string_view lifetime = "send `Cache-Control: max-age=60` to visitors who are not signed in.";
  if (!with_session.empty()) {
    note(with_session,
         concat("The app gives every new visitor cookie ", session_started_by(*with_session.front(), writer),
                " with ", named(with_session),
                ", so strangers look like members. To have these pages cached, change the app: start a "
                "session only at a login or a form, ",
                has_token ? "leave the CSRF token out of pages without a form, " : "", "and ", lifetime));
  }
  if (!forbidden.empty()) {
    note(forbidden, concat("The app says not to share ", named(forbidden),
                           ". If strangers all get the same there, have the app ", lifetime));
  }
  if (!without_lifetime.empty()) {
    note(without_lifetime,
         concat("Neither the app nor its preset gives a lifetime to ", named(without_lifetime),
                ". If strangers all get the same there, have the app ", lifetime));
  }
}

}  // namespace herdless::advice
