#pragma once

#include "advice/survey.hpp"
#include "policy/routing/routes.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::advice {

// Predicts how a set of routes would have handled the sampled traffic, starting with an empty cache.
struct Prediction {
  double hit_ratio = 0;  // of all requests, those that wait for no render
  double render_seconds = 0;
  double render_seconds_saved = 0;
};
Prediction predict(const Survey& survey, const policy::Routes& routes);

// Judges the latest anonymous render of the page.
policy::Verdict verdict_under(const policy::Routes& routes, const PageSamples& page);

struct Capacity {
  size_t most_seen = 0;        // requests at once
  size_t carried = 0;          // the most at once without slowing down
  double slowing_past_it = 0;  // 0 if it was never seen to slow
};
Capacity capacity_in(const Survey& survey);

}  // namespace herdless::advice
