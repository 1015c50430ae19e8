#include "advice/advice.hpp"
#include "advice/attribution.hpp"

namespace herdless::advice {
namespace {

constexpr size_t most_pages_warned_of = 10;

// Names what surely changes the page and is overlooked by the route. The result is empty if there is nothing.
std::string overlooked_cause(const PageEvidence& page, const Evidence& evidence, const policy::Route& route) {
  for (const std::vector<Comparison>* list : {&page.analysis.echoes, &page.analysis.comparisons}) {
    for (const Comparison& each : *list) {
      const Blame blame = blame_for(each, page, evidence, route);
      if (!blame.is_sure || !overlooks_all(route, blame.suspects, *each.render)) continue;
      std::string names;
      for (const Feature& feature : blame.suspects)
        append(names, names.empty() ? "" : " or ", feature.text());
      return names;
    }
  }
  return "";
}

}  // namespace

std::string why_it_looks_personal(const PageEvidence& page, const Evidence& evidence,
                                  const policy::Route& route) {
  const Feature address{Feature::Kind::visitor, std::string(Feature::address)};
  if (page.analysis.visitor_features.contains(address)) return "it goes by the visitor's address";
  if (page.verdict == PageEvidence::Verdict::personal) return "it goes by the browser";
  for (const Render& render : page.samples->renders) {
    if (route.ttl_mode == policy::TtlMode::force && render.control().is_private)
      return "the app calls it private";
  }
  const std::string cause = overlooked_cause(page, evidence, route);
  return cause.empty() ? "" : "it goes by " + cause;
}

std::vector<Finding> warnings_for(const Evidence& evidence, const config::Config& running) {
  std::vector<Finding> warnings;
  for (const PageEvidence& page : evidence.pages) {
    if (running.mode == config::Mode::observe || warnings.size() == most_pages_warned_of) break;
    const http::Url& url = page.samples->url;
    const std::string why = why_it_looks_personal(page, evidence, running.routes.find(url));
    if (why.empty() || page.samples->is_of_one_query || verdict_under(running.routes, *page.samples).refusal)
      continue;
    warnings.push_back({Finding::Level::warning, "pages", page.samples->shown_path,
                        concat(http::escape_as_a_browser_would(
                                   concat(url.scheme, "://", url.authority, page.samples->shown_path)),
                               " is shared, and looks personal: ", why, '.'),
                        page.samples->renders.size()});
  }
  return warnings;
}

}  // namespace herdless::advice
