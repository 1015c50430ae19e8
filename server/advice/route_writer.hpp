#pragma once

#include <span>

#include "advice/draft.hpp"

namespace herdless::advice {

using Pages = std::vector<const PageEvidence*>;
using RouteSettings = std::map<std::string, std::string>;  // YAML, by key

// The pages that one new route can cover without changing anything else.
struct RouteScope {
  std::string host;            // empty if the site has only one
  std::optional<size_t> item;  // the file's route that has them now
  auto operator<=>(const RouteScope&) const = default;
};

inline const std::string& path_of(const PageEvidence& page) {
  return page.samples->url.target;
}
// A path that may hold a secret is never written into the file.
inline bool may_be_named(const PageEvidence& page) {
  return page.samples->shown_path == path_of(page);
}
size_t renders_of(const Pages& pages);
const std::string& first_of(const Pages& pages);
// Returns the one page's path, or else the count and an example.
std::string named(const Pages& pages);

// Adds routes to a draft, and answers what the advice on routes needs to know of the sampled pages.
class RouteWriter {
 public:
  // This many pages or subfolders of a folder must be seen to be alike before the rest are assumed to be.
  static constexpr size_t enough_neighbours = 3;
  static constexpr size_t most_paths = 200;  // of one route

  explicit RouteWriter(Draft& its_draft);

  // The busiest come first.
  const Pages& pages() const { return pages_; }
  std::map<RouteScope, Pages> scopes() const;
  std::span<const PageEvidence* const> pages_under(std::string_view folder) const;

  // These go by the draft as it is now. The route is valid until the next change.
  const policy::Route& route_of(const PageEvidence& page) const;
  policy::Reason refusal_of(const PageEvidence& page) const;
  std::string why_personal(const PageEvidence& page) const;
  double requests_without_credentials(const Pages& pages) const;

  // A new route copies the settings of the scope's route, so its patterns must not take pages from any other.
  bool covers(const RouteScope& scope, std::string_view pattern) const;
  // Returns the widest folders that have enough of these pages and that `is_safe` accepts. Each ends in a
  // slash, and its pattern will end in `*` and the suffix. The top folder needs `enough_at_top` of them.
  std::set<std::string> folders_of(const RouteScope& scope, const Pages& pages, std::string_view suffix,
                                   size_t enough_at_top,
                                   const std::function<bool(const std::string&)>& is_safe) const;

  // Whether to write a route that would help this many requests. If not, the finding is offered instead.
  bool is_worth_adding(Finding& finding, double requests);
  // Adds a route just before the one that has these pages now, with all of that route's settings.
  void add_route(const RouteScope& scope, policy::Names paths, RouteSettings settings,
                 const Finding& finding);
  // Returns the file's route of this scope, which is null for the defaults.
  YAML::Node written_route(const RouteScope& scope) const;

  Draft& draft;

 private:
  std::optional<size_t> position_of(const RouteScope& scope) const;

  Pages pages_;
  Pages by_path_;
  std::set<std::string> hosts_;
  std::map<size_t, policy::Names> paths_by_item_;  // of the routes that the file had at first
  std::multiset<size_t> inserted_;                 // for each new route, the item that it stands before
};

// Returns the one of these folders that has the page, or an empty string. None of them may be inside another.
std::string folder_among(const std::set<std::string>& folders, const PageEvidence& page);
// Returns patterns for the pages: one for each of the folders, and the paths of those that are in none.
policy::Names patterns_for(const Pages& pages, const std::set<std::string>& folders,
                           std::string_view suffix = "");

// Whether the page is a script, a style sheet, a font or an image, by its type or by its name.
bool is_asset(const PageEvidence& page);

// The parts of the advice on one scope's routes, besides those in pages.cpp.
void advise_on_files(RouteWriter& writer, const RouteScope& scope, const Pages& pages);
void offer_to_force(RouteWriter& writer, const RouteScope& scope, const Pages& pages);
void note_changes_for_the_app(RouteWriter& writer);

}  // namespace herdless::advice
