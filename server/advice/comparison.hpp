#pragma once

#include "advice/survey.hpp"

namespace herdless::advice {

// Two renders of one page, for requests that differed in some features.
struct Comparison {
  enum class Result {
    same,  // apart from what also differs between similar requests
    different,
    unclear,  // they differ, but we do not know how much renders for similar requests differ
  };

  const PageSamples* page;
  std::vector<Feature> features;
  std::vector<Feature> lacked;  // the features that one of the two requests did not have at all
  Result result;
  bool was_public = false;
  const Render* render = nullptr;    // the one that was compared with another
  std::vector<Feature> common = {};  // the features that both requests had
  // The page never went back to its earlier content, so an edit between the two would explain the difference.
  bool may_be_an_edit = false;
};

// The slots of single words that keep changing by themselves. Pages of one template have the same slots.
using Nonces = std::set<uint32_t>;

// The result of comparing one page's renders with each other.
struct PageAnalysis {
  size_t similar_pairs = 0;  // pairs of renders whose requests differed in no feature
  bool is_unstable = false;  // much of the page changes with each render, alternates, or was not seen
  bool may_contain_secrets = false;
  std::set<Feature> visitor_features;  // the features that the page shows or depends on
  Nonces nonces;
  size_t edits = 0;
  Duration watched{};
  std::vector<Comparison> comparisons;
  std::vector<Comparison> echoes;  // one for each cookie or header whose value a render shows
  std::set<Feature> unchanged_by;  // the features that differed in a comparison that found the page the same
};

// Ignores the features for which `is_harmless` is true. The site's known nonces help where a page has few
// renders.
PageAnalysis analyse(const PageSamples& page, const std::function<bool(const Feature&)>& is_harmless,
                     const Nonces& site_nonces);

}  // namespace herdless::advice
