// The advice on which pages to share, and for how long.

#include "advice/draft.hpp"
#include "config/settings/units.hpp"
#include "http/url/path.hpp"

namespace herdless::advice {
namespace {

using Level = Finding::Level;
using policy::Reason;
using PageVerdict = PageEvidence::Verdict;
using Pages = std::vector<const PageEvidence*>;

constexpr size_t most_paths = 200;  // of one route
// This many pages of a folder must be seen to be shareable before the whole folder is assumed to be.
constexpr size_t enough_neighbours = 3;
constexpr size_t enough_for_members = 10;
constexpr Duration longest_ttl = 1min;
constexpr Duration ttl_of_files = 10min;

// The pages that one new route can cover without changing anything else.
struct RouteScope {
  std::string host;            // empty if the site has only one
  std::optional<size_t> item;  // the file's route that has them now
  auto operator<=>(const RouteScope&) const = default;
};

const std::string& path_of(const PageEvidence& page) {
  return page.samples->url.target;
}

// Returns the page's folder, which is empty at the top level.
std::string folder_of(const PageEvidence& page) {
  const std::string& path = path_of(page);
  const size_t slash = path.size() < 2 ? 0 : path.rfind('/', path.size() - 2);
  return slash == 0 ? "" : path.substr(0, slash + 1);
}

size_t renders_of(const Pages& pages) {
  size_t count = 0;
  for (const PageEvidence* page : pages) count += page->samples->renders.size();
  return count;
}

const std::string& first_of(const Pages& pages) {
  return pages.front()->samples->shown_path;
}

std::string named(const Pages& pages) {
  return pages.size() == 1 ? first_of(pages) : concat(pages.size(), " pages such as ", first_of(pages));
}

class PageAdvisor {
 public:
  explicit PageAdvisor(Draft& draft) : draft_(draft) {
    for (const PageEvidence& page : draft.evidence.pages) {
      if (!page.samples->is_of_one_query && !http::is_ambiguous_path(path_of(page))) pages_.push_back(&page);
      if (page.verdict == PageVerdict::shareable) hosts_.emplace(http::host_of(page.samples->url.authority));
    }
    std::ranges::stable_sort(pages_, std::greater(),
                             [](const PageEvidence* page) { return page->samples->requests; });
  }

  void advise() {
    std::map<RouteScope, Pages> scopes;
    for (const PageEvidence* page : pages_) {
      const http::Url& url = page->samples->url;
      scopes[{hosts_.size() > 1 ? std::string(http::host_of(url.authority)) : "",
              draft_.config().routes.find(url).item}]
          .push_back(page);
    }
    for (const auto& [scope, pages] : scopes) advise_on(scope, pages);
    note_refusals();
  }

 private:
  using Settings = std::map<std::string, std::string>;

  Reason refusal_of(const PageEvidence& page) const {
    return verdict_under(draft_.config().routes, *page.samples).refusal.reason;
  }

  std::string why_personal(const PageEvidence& page) const {
    return why_it_looks_personal(page, draft_.evidence, draft_.config().routes.find(page.samples->url));
  }

  void advise_on(const RouteScope& scope, const Pages& pages) {
    Pages shareable, files, doubtful, personal;
    for (const PageEvidence* page : pages) {
      const Reason refusal = refusal_of(*page);
      // A route's own lists may hide what the defaults have been given.
      const bool is_personal = !why_personal(*page).empty();
      if (is_personal && (refusal == Reason::none || refusal == Reason::no_lifetime))
        personal.push_back(page);
      // A preset knows better which of its app's pages may have a lifetime.
      if (refusal != Reason::no_lifetime || is_personal || !draft_.config().preset.empty()) continue;
      if (page->samples->last_answer().status == 404) continue;
      Pages& group = page->verdict == PageVerdict::unsure ? doubtful
                     : is_file(*page->samples)            ? files
                                                          : shareable;
      group.push_back(page);
    }
    exclude_from_cache(scope, personal);
    const std::set<std::string> folders =
        scope.item ? std::set<std::string>() : folders_of(shareable, doubtful);
    std::erase_if(doubtful, [&](const PageEvidence* page) { return folders.contains(folder_of(*page)); });
    for (Pages* some : {&shareable, &doubtful}) {
      std::erase_if(*some, [&](const PageEvidence* page) {
        return page->samples->shown_path != path_of(*page) && !folders.contains(folder_of(*page));
      });
    }
    share_files_with_members(scope, pages);
    if (!files.empty()) share(scope, files, {}, finding_on(files, ttl_of_files), ttl_of_files);

    std::map<Duration, Pages> by_ttl;
    std::map<std::string, Duration> ttl_by_folder;
    for (const PageEvidence* page : shareable) {
      Duration& least = ttl_by_folder.try_emplace(folder_of(*page), longest_ttl).first->second;
      least = std::min(least, ttl_for(*page));
    }
    for (const PageEvidence* page : shareable)
      by_ttl[folders.contains(folder_of(*page)) ? ttl_by_folder[folder_of(*page)] : ttl_for(*page)].push_back(
          page);
    for (const auto& [ttl, some] : by_ttl) share(scope, some, folders, finding_on(some, ttl), ttl);

    if (doubtful.empty()) return;
    const std::string name = concat(scope.host, scope.item ? concat('#', *scope.item) : "", "/*");
    const std::string text =
        concat(named(doubtful), " had no lifetime, and ", counted(renders_of(doubtful), "render"),
               " did not show that all visitors get the same.");
    Finding finding{Level::unsure, "pages", name, text, renders_of(doubtful)};
    finding.risk = "If the app tells visitors apart there by anything but cookies, one gets another's page.";
    if (draft_.offer(finding)) share(scope, doubtful, {}, finding, longest_ttl / 2);
  }

  // Returns the folders in which several pages were seen to be shareable, and no page gave a reason for
  // doubt.
  std::set<std::string> folders_of(const Pages& shareable, const Pages& doubtful) const {
    std::map<std::string, size_t> counts;
    for (const PageEvidence* page : shareable) {
      // JSON does not count, since another URL of an API may well be personal.
      if (http::media_type(page->samples->last_answer().fields).find("json") == std::string_view::npos)
        ++counts[folder_of(*page)];
    }
    const auto is_against = [&](const PageEvidence* page) {
      const std::deque<Render>& renders = page->samples->renders;
      const bool has_header = std::ranges::any_of(renders.front().traits, [&](const Trait& each) {
        const auto own = draft_.evidence.features.find(each.feature);
        return each.feature.kind == Feature::Kind::header &&
               (own == draft_.evidence.features.end() ||
                own->second.verdict != FeatureEvidence::Verdict::harmless);
      });
      return (renders.size() > 1 || has_header || page->samples->history.alternates()) &&
             std::ranges::count(doubtful, page) > 0;
    };
    std::set<std::string> folders;
    for (const auto& [folder, count] : counts) {
      const auto spoils = [&, start = folder](const PageEvidence* page) {
        return path_of(*page).starts_with(start) &&
               (page->verdict == PageVerdict::personal || is_against(page));
      };
      if (!folder.empty() && count >= enough_neighbours && std::ranges::none_of(pages_, spoils))
        folders.insert(folder);
    }
    return folders;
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

  void exclude_from_cache(const RouteScope& scope, const Pages& personal) {
    if (personal.empty()) return;
    const Finding finding{Level::change, "pages", first_of(personal),
                          concat(counted(renders_of(personal), "render"), " showed ", named(personal),
                                 " to be personal: ", why_personal(*personal.front()), '.'),
                          renders_of(personal)};
    add_route(scope, paths_of(personal, {}), {{"cache", "false"}}, finding);
  }

  void share(const RouteScope& scope, const Pages& pages, const std::set<std::string>& folders,
             const Finding& finding, Duration ttl) {
    Pages lacking = pages;
    std::erase_if(lacking,
                  [&](const PageEvidence* page) { return refusal_of(*page) != Reason::no_lifetime; });
    if (!lacking.empty())
      add_route(scope, paths_of(lacking, folders),
                {{"ttl", config::format_duration(ttl)}, {"ttl_mode", "fallback"}}, finding);
  }

  void share_files_with_members(const RouteScope& scope, const Pages& pages) {
    if (!draft_.config().preset.empty() || scope.item) return;
    Pages files;
    size_t comparisons = 0;
    for (const PageEvidence* page : pages) {
      const Reason refusal = refusal_of(*page);
      if (!is_file(*page->samples) || page->verdict != PageVerdict::shareable ||
          (refusal != Reason::none && refusal != Reason::no_lifetime))
        continue;
      if (draft_.config().routes.find(page->samples->url).session_cookies == policy::Names()) continue;
      size_t same = 0, changed = 0;
      for (const Comparison& each : page->analysis.comparisons) {
        if (std::ranges::count(each.lacked, Feature::Kind::cookie, &Feature::kind) > 0)
          ++(each.result == Comparison::Result::same ? same : changed);
      }
      if (same > 0 && changed == 0) files.push_back(page), comparisons += same;
    }
    if (comparisons < enough_for_members) return;
    const Finding finding{Level::change, "pages", first_of(files),
                          concat("No cookie changed ", named(files), " in ",
                                 counted(comparisons, "comparison"), ", so members share these files too."),
                          comparisons};
    Settings settings{{"cookies", "{session: [], key: [], bypass: []}"}};
    if (!draft_.defaults().ttl)
      settings.insert({{"ttl", config::format_duration(ttl_of_files)}, {"ttl_mode", "fallback"}});
    add_route(scope, paths_of(files, {}), settings, finding);
  }

  static policy::Names paths_of(const Pages& pages, const std::set<std::string>& folders) {
    policy::Names paths;
    for (const PageEvidence* page : pages) {
      const std::string path = folders.contains(folder_of(*page)) ? as_a_pattern(folder_of(*page)) + '*'
                                                                  : as_a_pattern(path_of(*page));
      if (paths.size() < most_paths && std::ranges::count(paths, path) == 0) paths.push_back(path);
    }
    std::ranges::sort(paths);
    return paths;
  }

  // Adds a route just before the one that has these pages now, with all of that route's settings.
  void add_route(const RouteScope& scope, const policy::Names& paths, Settings settings,
                 const Finding& finding) {
    std::optional<size_t> before = scope.item;
    if (before)
      *before += static_cast<size_t>(std::distance(inserted_.begin(), inserted_.upper_bound(*before)));
    if (!scope.host.empty()) settings["host"] = yaml_text(scope.host);
    if (before) {
      const YAML::Node routes = draft_.editor().at({"routes"});
      for (const auto& member : YAML::Load(in_flow_style(routes.IsMap() ? routes : routes[*before])))
        settings.emplace(member.first.Scalar(), in_flow_style(member.second));
    }
    std::string yaml = "{path: " + (paths.size() == 1 ? yaml_text(paths.front()) : yaml_list(paths));
    for (const auto& [name, value] : settings) {
      if (name != "path" && name != "name") append(yaml, ", ", name, ": ", value);
    }
    const size_t routes = draft_.config().routes.size();
    draft_.change({finding}, [&](YamlEditor& file, const std::string& comment) {
      file.add_route(before, yaml + '}', comment);
    });
    if (scope.item && draft_.config().routes.size() > routes) inserted_.insert(*scope.item);
  }

  void note_refusals() {
    Pages refused;
    for (const PageEvidence* page : pages_) {
      const Reason reason = refusal_of(*page);
      if (reason == Reason::private_response || reason == Reason::no_store || reason == Reason::no_cache ||
          reason == Reason::zero_lifetime)
        refused.push_back(page);
    }
    if (refused.empty()) return;
    draft_.report(
        {Level::note, "pages", first_of(refused),
         concat("The app says not to share ", named(refused), ". Only a change in the app makes that safe."),
         renders_of(refused)});
  }

  Draft& draft_;
  Pages pages_;  // the busiest first
  std::set<std::string> hosts_;
  std::multiset<size_t> inserted_;  // for each new route, the item that it stands before
};

}  // namespace

void advise_on_pages(Draft& draft) {
  PageAdvisor(draft).advise();
}

}  // namespace herdless::advice
