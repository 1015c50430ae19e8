#pragma once

#include "advice/comparison.hpp"

namespace herdless::advice {

// What the samples say of one cookie, header or parameter.
struct FeatureEvidence {
  enum class Verdict { unsure, harmless, changes_pages };

  Verdict verdict = Verdict::unsure;
  size_t seen = 0;          // in sampled requests
  size_t set = 0;           // by sampled answers to strangers
  size_t same = 0;          // comparisons
  size_t same_without = 0;  // of those, with a request that lacked it, and of no file
  size_t different = 0;
  size_t unclear = 0;
  // Of the pages that had a parameter, those that were also seen with another value of it, and the rest.
  size_t pages_tried = 0;
  size_t pages_untried = 0;
  std::set<uint32_t> values;  // up to a few hundred
  bool has_long_values = false;
  bool changes_public_page = false;
  std::string example;  // a page that it changes

  // As a language or a theme has.
  bool has_few_values() const { return !has_long_values && values.size() <= 8 && seen >= 4 * values.size(); }
};

struct PageEvidence {
  enum class Verdict {
    unsure,
    shareable,
    personal,  // by something other than a cookie or a header that a setting can name
  };

  std::string_view personal_by() const {
    return study.visitor_features.contains({Feature::Kind::visitor, std::string(Feature::address)})
               ? "the visitor's address"
               : "the browser";
  }

  const PageSamples* samples;
  PageStudy study;
  Verdict verdict = Verdict::unsure;
};

struct Evidence {
  std::map<Feature, FeatureEvidence> features;
  std::vector<PageEvidence> pages;
  size_t renders = 0;
};

// It points into the survey.
Evidence weigh(const Survey& survey);

// A script, a style sheet, a font or an image.
bool is_file(const PageSamples& page);

}  // namespace herdless::advice
