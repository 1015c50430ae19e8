#pragma once

#include "advice/survey.hpp"

namespace herdless::advice {

// Two renders of one page, for requests that differed in some features.
struct Comparison {
  enum class Result {
    same,  // but for what also differs between like requests
    different,
    unclear,  // they differ, and nothing shows how like requests do
  };

  const PageSamples* page;
  std::vector<Feature> features;
  std::vector<Feature> lacked;  // those that one of the two did not have at all
  Result result;
  bool was_public = false;
};

// The slots of single words that keep changing by themselves. Pages of one template have the same slots.
using Nonces = std::set<uint32_t>;

// What one page's renders say when they are held against each other.
struct PageStudy {
  size_t like_pairs = 0;     // of renders for requests that no feature told apart
  bool is_unsteady = false;  // much of it differs each time or by turns, or was not seen
  bool may_hand_out_secrets = false;
  std::set<Feature> visitor_features;  // that it shows, or goes by
  Nonces nonces;
  size_t edits = 0;
  Duration watched{};
  std::vector<Comparison> comparisons;
};

// Features that `is_harmless` are overlooked. The site's nonces make up for a page's few renders.
PageStudy study(const PageSamples& page, const std::function<bool(const Feature&)>& is_harmless,
                const Nonces& of_the_site);

}  // namespace herdless::advice
