#pragma once

#include "advice/evidence.hpp"
#include "policy/routing/routes.hpp"

// Decides which cookie, header or parameter made two renders differ.
namespace herdless::advice {

struct Blame {
  std::vector<Feature> suspects;  // empty if the comparison is evidence against nothing
  bool is_sure = false;           // one of the suspects did make the difference
};

// Most requests differ in several features, and the likeliest of them explains the difference. The others are
// not blamed, so a cookie that only ever comes with a login is never taken for one.
Blame blame_for(const Comparison& comparison, const PageEvidence& page, const Evidence& evidence,
                const policy::Route& route);

// Adds the blame for all of the page's comparisons to `counts`.
void count_blame(const PageEvidence& page, const Evidence& evidence, const policy::Route& route,
                 EvidenceByFeature& counts);

// Counts the blame again, by the lists of these routes, and only on the pages that they may cache.
EvidenceByFeature evidence_under(const policy::Routes& routes, const Evidence& evidence);

// It is false if the route or the app rules caching out. A page that only lacks a lifetime may yet get one.
bool may_be_cached(const PageSamples& page, const policy::Route& route);

// Whether the route would share this render between requests that differ in any of these features.
bool overlooks_all(const policy::Route& route, const std::vector<Feature>& features, const Render& render);

bool always_varies_on(const PageSamples& page, std::string_view header);

}  // namespace herdless::advice
