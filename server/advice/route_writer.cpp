#include "advice/route_writer.hpp"

#include "http/url/path.hpp"
#include "policy/request/request.hpp"

namespace herdless::advice {
namespace {

// While herdless caches, rare pages keep gaining samples. If each of them got a route, the advice would never
// settle, so a new route must then help this share of all requests.
constexpr double least_share_while_caching = 0.05;

std::string_view path_to_sort_by(const PageEvidence* page) {
  return path_of(*page);
}

}  // namespace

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

std::string folder_among(const std::set<std::string>& folders, const PageEvidence& page) {
  const auto next = folders.upper_bound(path_of(page));
  return next != folders.begin() && path_of(page).starts_with(*std::prev(next)) ? *std::prev(next) : "";
}

policy::Names patterns_for(const Pages& pages, const std::set<std::string>& folders,
                           std::string_view suffix) {
  policy::Names patterns;
  for (const PageEvidence* page : pages) {
    const std::string folder = folder_among(folders, *page);
    if (folder.empty() && !may_be_named(*page)) continue;
    std::string pattern =
        folder.empty() ? as_a_pattern(path_of(*page)) : concat(as_a_pattern(folder), '*', suffix);
    if (patterns.size() < RouteWriter::most_paths && std::ranges::count(patterns, pattern) == 0)
      patterns.push_back(std::move(pattern));
  }
  return patterns;
}

RouteWriter::RouteWriter(Draft& its_draft) : draft(its_draft) {
  for (const PageEvidence& page : draft.evidence.pages) {
    if (!page.samples->is_of_one_query && !http::is_ambiguous_path(path_of(page))) pages_.push_back(&page);
    if (page.verdict == PageEvidence::Verdict::shareable)
      hosts_.emplace(http::host_of(page.samples->url.authority));
  }
  std::ranges::stable_sort(pages_, std::greater(),
                           [](const PageEvidence* page) { return page->samples->requests; });
  by_path_ = pages_;
  std::ranges::stable_sort(by_path_, {}, path_to_sort_by);
  for (const policy::Route& route : draft.config().routes) {
    if (route.item) paths_by_item_[*route.item] = route.match.paths;
  }
}

std::map<RouteScope, Pages> RouteWriter::scopes() const {
  std::map<RouteScope, Pages> all;
  for (const PageEvidence* page : pages_) {
    const std::string_view host = hosts_.size() > 1 ? http::host_of(page->samples->url.authority) : "";
    all[{std::string(host), route_of(*page).item}].push_back(page);
  }
  return all;
}

std::span<const PageEvidence* const> RouteWriter::pages_under(std::string_view folder) const {
  const auto first = std::ranges::lower_bound(by_path_, folder, {}, path_to_sort_by);
  const auto is_inside = [&](const PageEvidence* page) { return path_of(*page).starts_with(folder); };
  return {first, std::partition_point(first, by_path_.end(), is_inside)};
}

const policy::Route& RouteWriter::route_of(const PageEvidence& page) const {
  return draft.config().routes.find(page.samples->url);
}

policy::Reason RouteWriter::refusal_of(const PageEvidence& page) const {
  return verdict_under(draft.config().routes, *page.samples).refusal.reason;
}

std::string RouteWriter::why_personal(const PageEvidence& page) const {
  return why_it_looks_personal(page, draft.evidence, route_of(page));
}

double RouteWriter::requests_without_credentials(const Pages& pages) const {
  double count = 0;
  for (const PageEvidence* page : pages) {
    const PageSamples& samples = *page->samples;
    for (const Traits& traits : samples.some_requests) {
      http::RequestHead head = request_with(traits, samples.url.authority, samples.url.target);
      if (!policy::classify(head, {.scheme = samples.url.scheme}, draft.config().routes).credentials)
        count += samples.requests / static_cast<double>(samples.some_requests.size());
    }
  }
  return count;
}

bool RouteWriter::covers(const RouteScope& scope, std::string_view pattern) const {
  return !scope.item || policy::matches_any(paths_by_item_.at(*scope.item), pattern);
}

std::set<std::string> RouteWriter::folders_of(const RouteScope& scope, const Pages& pages,
                                              std::string_view suffix, size_t enough_at_top,
                                              const std::function<bool(const std::string&)>& is_safe) const {
  std::map<std::string_view, std::set<std::string_view>> members;
  for (const PageEvidence* page : pages) {
    const std::string_view path = path_of(*page);
    for (size_t slash = path.find('/'); slash < path.size() - 1; slash = path.find('/', slash + 1)) {
      const std::string_view folder = path.substr(0, slash + 1);
      const std::string_view rest = path.substr(slash + 1);
      if (!page->samples->shown_path.starts_with(folder)) break;
      // A subfolder counts once, since its neighbours may be quite different. A year or an id will have more
      // of its kind, so each of its pages counts.
      members[folder].insert(http::is_digit(rest.front()) && slash > 0 ? rest : http::before(rest, '/'));
    }
  }
  std::set<std::string> folders;
  for (const auto& [folder, names] : members) {
    if (!folders.empty() && folder.starts_with(*folders.rbegin())) continue;
    if (names.size() >= (folder == "/" ? enough_at_top : enough_neighbours) &&
        covers(scope, concat(folder, '*', suffix)) && is_safe(std::string(folder)))
      folders.emplace(folder);
  }
  return folders;
}

bool RouteWriter::is_worth_adding(Finding& finding, double requests) {
  if (draft.running.mode == config::Mode::observe ||
      requests >= least_share_while_caching * draft.survey.requests())
    return true;
  finding.level = Finding::Level::unsure;
  append(finding.text, " A route for that would help few requests.");
  finding.risk = "If the app tells visitors apart there in a way that was not seen, one gets another's page.";
  return draft.offer(finding);
}

std::optional<size_t> RouteWriter::position_of(const RouteScope& scope) const {
  if (!scope.item) return std::nullopt;
  return *scope.item +
         static_cast<size_t>(std::distance(inserted_.begin(), inserted_.upper_bound(*scope.item)));
}

YAML::Node RouteWriter::written_route(const RouteScope& scope) const {
  const std::optional<size_t> position = position_of(scope);
  if (!position) return {};
  const YAML::Node routes = draft.editor().at({"routes"});
  return YAML::Load(in_flow_style(routes.IsMap() ? routes : routes[*position]));
}

void RouteWriter::add_route(const RouteScope& scope, policy::Names paths, RouteSettings settings,
                            const Finding& finding) {
  if (paths.empty()) return;
  std::ranges::sort(paths);
  if (!scope.host.empty()) settings["host"] = yaml_text(scope.host);
  for (const auto& member : written_route(scope))
    settings.emplace(member.first.Scalar(), in_flow_style(member.second));
  std::string yaml = "{path: " + (paths.size() == 1 ? yaml_text(paths.front()) : yaml_list(paths));
  for (const auto& [name, value] : settings) {
    if (name != "path" && name != "name") append(yaml, ", ", name, ": ", value);
  }
  const std::optional<size_t> before = position_of(scope);
  const size_t routes = draft.config().routes.size();
  draft.change({finding}, [&](YamlEditor& file, const std::string& comment) {
    file.add_route(before, yaml + '}', comment);
  });
  if (scope.item && draft.config().routes.size() > routes) inserted_.insert(*scope.item);
}

}  // namespace herdless::advice
