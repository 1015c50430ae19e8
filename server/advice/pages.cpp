// The advice on which pages to share, and for how long.

#include "advice/route_writer.hpp"
#include "config/settings/units.hpp"
#include "policy/request/request.hpp"

namespace herdless::advice {
namespace {

using Level = Finding::Level;
using policy::Reason;
using PageVerdict = PageEvidence::Verdict;

// A route for `/*` covers every path that was not seen, so it needs far more pages than a folder does.
constexpr size_t enough_for_the_site = 50;
// Among hundreds of articles, a few are edited between their only two renders. A folder may have one such
// doubtful page, which is then left uncached, for this many that were seen to be shareable.
constexpr size_t pages_for_each_exception = 10;
constexpr Duration longest_ttl = 1min;

bool is_json_page(const PageEvidence* page) {
  return http::media_type(page->samples->last_answer().fields).find("json") != std::string_view::npos;
}

std::string pattern_without_secrets(const PageEvidence& page) {
  std::string pattern;
  std::string_view shown = page.samples->shown_path;
  for (std::string_view path = path_of(page); !path.empty();) {
    const bool is_last = path.find('/') == std::string_view::npos;
    const std::string_view segment = http::take_until(path, '/');
    const bool is_secret = http::take_until(shown, '/') != segment;
    append(pattern, is_secret ? "*" : as_a_pattern(segment), is_last ? "" : "/");
  }
  return pattern;
}

class PageAdvisor {
 public:
  PageAdvisor(RouteWriter& writer, const RouteScope& scope, const Pages& pages)
      : writer_(writer), scope_(scope), pages_(pages) {}

  void exclude_personal_pages() {
    Pages personal;
    for (const PageEvidence* page : pages_) {
      // A route's own lists may hide what the defaults have been given.
      if (writer_.why_personal(*page).empty()) continue;
      const Reason refusal = writer_.refusal_of(*page);
      if (refusal == Reason::none || refusal == Reason::no_lifetime) personal.push_back(page);
    }
    if (personal.empty()) return;
    personal_.insert(personal.begin(), personal.end());
    const Finding finding{Level::change, "pages", first_of(personal),
                          concat(counted(renders_of(personal), "render"), " showed ", named(personal),
                                 " to be personal: ", writer_.why_personal(*personal.front()), '.'),
                          renders_of(personal)};
    exclude(personal, finding);
  }

  void give_lifetimes() {
    // A preset knows better which of its app's pages may have a lifetime.
    if (!writer_.draft.config().preset.empty()) return;
    Pages shareable, doubtful;
    for (const PageEvidence* page : pages_) {
      if (personal_.contains(page) || writer_.refusal_of(*page) != Reason::no_lifetime ||
          page->samples->last_answer().status == 404)
        continue;
      if (page->verdict == PageVerdict::unsure) {
        doubtful.push_back(page);
        if (gives_reason_for_doubt(*page)) suspects_.insert(page);
      } else if (!is_asset(*page)) {
        shareable.push_back(page);
      }
    }
    const std::set<std::string> folders = folders_of(shareable);
    std::map<std::string, Duration> ttl_by_folder;
    for (const PageEvidence* page : shareable) {
      Duration& least = ttl_by_folder.try_emplace(folder_among(folders, *page), longest_ttl).first->second;
      least = std::min(least, ttl_for(*page));
    }
    std::map<Duration, Group> by_ttl;
    for (const PageEvidence* page : shareable) {
      const std::string folder = folder_among(folders, *page);
      if (!folder.empty() || may_be_named(*page))
        by_ttl[folder.empty() ? ttl_for(*page) : ttl_by_folder[folder]].shareable.push_back(page);
    }
    Pages rest;
    for (const PageEvidence* page : doubtful) {
      if (const std::string folder = folder_among(folders, *page); !folder.empty()) {
        by_ttl[ttl_by_folder[folder]].neighbours.push_back(page);
      } else if (may_be_named(*page)) {
        rest.push_back(page);
      }
    }
    for (const auto& [ttl, group] : by_ttl) share(group, folders, ttl);
    offer_to_share(rest);
  }

 private:
  // The pages of one new route.
  struct Group {
    Pages shareable;
    Pages neighbours;  // they are in the same folders, and were not themselves seen to be shareable
  };

  // A page that was only seen too seldom, or only by a member and one stranger, gives none.
  bool gives_reason_for_doubt(const PageEvidence& page) const {
    const auto& features = writer_.draft.evidence.features;
    const auto is_unknown_header = [&](const Trait& each) {
      const auto own = features.find(each.feature);
      return each.feature.kind == Feature::Kind::header &&
             (own == features.end() || own->second.verdict != FeatureEvidence::Verdict::harmless);
    };
    const auto is_ignored_cookie = [&](const Feature& each) {
      return each.kind == Feature::Kind::cookie &&
             policy::role_of_cookie(each.name, writer_.route_of(page)) == policy::CookieRole::ignored;
    };
    const auto has_unknown_header = [&](const Render& each) {
      return std::ranges::any_of(each.traits, is_unknown_header);
    };
    const auto differs_for_strangers = [&](const Comparison& each) {
      return each.result != Comparison::Result::same && std::ranges::all_of(each.features, is_ignored_cookie);
    };
    return page.analysis.is_unstable || page.analysis.may_contain_secrets ||
           std::ranges::any_of(page.samples->renders, has_unknown_header) ||
           std::ranges::any_of(page.analysis.comparisons, differs_for_strangers);
  }

  // Returns the folders that have enough of these pages, no personal page, and few doubtful ones. One
  // personal page suggests that there are others, which were not seen.
  std::set<std::string> folders_of(Pages alike) const {
    // JSON does not count, since another URL of an API may well be personal.
    std::erase_if(alike, is_json_page);
    const std::set<const PageEvidence*> counted_pages(alike.begin(), alike.end());
    return writer_.folders_of(scope_, alike, "", enough_for_the_site, [&](const std::string& folder) {
      size_t good = 0, exceptions = 0;
      for (const PageEvidence* page : writer_.pages_under(folder)) {
        const bool is_suspect = suspects_.contains(page);
        if (page->verdict == PageVerdict::personal || personal_.contains(page) ||
            (is_suspect && (page->samples->history.alternates() || !may_be_named(*page))))
          return false;
        good += counted_pages.count(page);
        exceptions += is_suspect ? 1 : 0;
      }
      return exceptions * pages_for_each_exception <= good && exceptions <= RouteWriter::most_paths;
    });
  }

  static Duration ttl_for(const PageEvidence& page) {
    if (page.analysis.edits == 0) return longest_ttl;
    const Duration quarter = page.analysis.watched / static_cast<int64_t>(4 * page.analysis.edits);
    return quarter >= longest_ttl ? longest_ttl : quarter >= 10s ? 10s : 2s;
  }

  static Finding finding_on(const Pages& pages, Duration ttl) {
    size_t edits = 0;
    Duration watched{};
    for (const PageEvidence* page : pages)
      edits += page->analysis.edits, watched = std::max(watched, page->analysis.watched);
    return {Level::change, "pages", first_of(pages),
            concat("Strangers got the same in ", counted(renders_of(pages), "render"), " of ", named(pages),
                   ", with ", counted(edits, "real change"), " in ",
                   config::format_duration(std::chrono::ceil<std::chrono::seconds>(watched)),
                   ". Where the app gives no lifetime, it is ", config::format_duration(ttl), '.'),
            renders_of(pages)};
  }

  static RouteSettings lifetime(Duration ttl) {
    return {{"ttl", config::format_duration(ttl)}, {"ttl_mode", "fallback"}};
  }

  // It names every page, in as many routes as that takes, since a later route may cover any that it left out.
  void exclude(const Pages& pages, const Finding& finding) {
    policy::Names paths;
    for (const PageEvidence* page : pages) {
      std::string pattern = pattern_without_secrets(*page);
      // The file's route can fail to cover the pattern only if it has part of the secret already.
      if (!writer_.covers(scope_, pattern)) pattern = as_a_pattern(path_of(*page));
      if (std::ranges::count(paths, pattern) == 0) paths.push_back(std::move(pattern));
      if (paths.size() == RouteWriter::most_paths || page == pages.back())
        writer_.add_route(scope_, std::exchange(paths, {}), {{"cache", "false"}}, finding);
    }
  }

  void share(const Group& group, const std::set<std::string>& folders, Duration ttl) {
    Finding finding = finding_on(group.shareable, ttl);
    const double requests = writer_.requests_without_credentials(group.shareable) +
                            writer_.requests_without_credentials(group.neighbours);
    if (!writer_.is_worth_adding(finding, requests)) return;
    Pages exceptions = group.neighbours;
    std::erase_if(exceptions, [&](const PageEvidence* page) { return !suspects_.contains(page); });
    if (!exceptions.empty()) {
      exclude(exceptions, {Level::change, "pages", first_of(exceptions),
                           concat("Unlike the rest of the folder, ", named(exceptions),
                                  " may not be the same for all visitors."),
                           renders_of(exceptions)});
    }
    writer_.add_route(scope_, patterns_for(group.shareable, folders), lifetime(ttl), finding);
  }

  void offer_to_share(const Pages& doubtful) {
    if (doubtful.empty()) return;
    const std::string name = concat(scope_.host, scope_.item ? concat('#', *scope_.item) : "", "/*");
    const std::string text =
        concat(named(doubtful), " had no lifetime, and ", counted(renders_of(doubtful), "render"),
               " did not show that all visitors get the same.");
    Finding finding{Level::unsure, "pages", name, text, renders_of(doubtful)};
    finding.risk = "If the app tells visitors apart there by anything but cookies, one gets another's page.";
    if (!writer_.draft.offer(finding)) return;
    // Only the pages that were seen too seldom stand for their folder.
    Pages rare = doubtful;
    std::erase_if(rare, [&](const PageEvidence* page) { return suspects_.contains(page); });
    writer_.add_route(scope_, patterns_for(doubtful, folders_of(rare)), lifetime(longest_ttl / 2), finding);
  }

  RouteWriter& writer_;
  const RouteScope& scope_;
  const Pages& pages_;
  std::set<const PageEvidence*> personal_;
  std::set<const PageEvidence*> suspects_;  // they have no lifetime, and gave a reason for doubt
};

}  // namespace

void advise_on_pages(Draft& draft) {
  RouteWriter writer(draft);
  // The first route that matches wins, so the narrower ones are written first.
  for (const auto& [scope, pages] : writer.scopes()) {
    PageAdvisor advisor(writer, scope, pages);
    advisor.exclude_personal_pages();
    advise_on_files(writer, scope, pages);
    offer_to_force(writer, scope, pages);
    advisor.give_lifetimes();
  }
  note_changes_for_the_app(writer);
}

}  // namespace herdless::advice
