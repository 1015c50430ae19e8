#pragma once

#include "advice/comparison.hpp"

namespace herdless::advice {

// What the samples say of one cookie, header or parameter.
struct FeatureEvidence {
  enum class Verdict { unsure, harmless, changes_pages };

  Verdict verdict = Verdict::unsure;
  size_t seen = 0;          // in sampled requests
  size_t set = 0;           // by sampled answers
  size_t same = 0;          // comparisons
  size_t same_without = 0;  // of those, the ones in which a request lacked it, on a page that is not a file
  size_t different = 0;     // those in which it made the difference
  size_t unclear = 0;       // those in which it may have
  size_t jointly = 0;       // of the unclear ones, those that surely differed, with no suspect kept apart
  // Its comparisons on pages that something changes, by their result.
  size_t same_where_pages_vary = 0;
  size_t other_where_pages_vary = 0;
  bool changes_pages_alone =
      false;  // with no other cookie of the app's in either request, and not by an edit
  // For a parameter: how many of its pages were also seen with another value, and how many were not.
  size_t pages_tried = 0;
  size_t pages_untried = 0;
  std::set<uint32_t> values;  // up to a few hundred
  bool has_long_values = false;
  bool changes_public_page = false;  // and its route would give that page to requests without it
  std::string example;               // a page that it changes

  void clear_blame() {
    different = unclear = jointly = 0;
    changes_public_page = false;
    example.clear();
  }
  // Whether it has only a few values, as a language or a theme does.
  bool has_few_values() const { return !has_long_values && values.size() <= 8 && seen >= 4 * values.size(); }
};

struct PageEvidence {
  enum class Verdict {
    unsure,
    shareable,
    personal,  // it depends on something that no setting can name
  };

  const PageSamples* samples;
  PageAnalysis analysis;
  Verdict verdict = Verdict::unsure;
};

using EvidenceByFeature = std::map<Feature, FeatureEvidence>;

// It covers all pages and assumes no settings. attribution.hpp says what follows under a given file.
struct Evidence {
  EvidenceByFeature features;
  std::vector<PageEvidence> pages;
  size_t renders = 0;
};

// The result points into the survey.
Evidence gather_evidence(const Survey& survey);

// Whether the page is a script, a style sheet, a font or an image.
bool is_file(const PageSamples& page);

}  // namespace herdless::advice
