#include "advice/prediction.hpp"

#include <cmath>

#include "advice/evidence.hpp"
#include "http/message/cookies.hpp"
#include "policy/sharing/shared_fetch.hpp"

namespace herdless::advice {
namespace {

constexpr double slowed = 1.6;
constexpr size_t enough_for_a_level = 8;

// A sampled request, as these routes see it.
struct Replayed {
  Replayed(const policy::Routes& routes, const http::Url& url, const Traits& traits)
      : head(request_with(traits, url.authority, url.target)),
        request(policy::classify(head, {.scheme = url.scheme}, routes)) {}
  Replayed(const Replayed&) = delete;
  Replayed& operator=(const Replayed&) = delete;

  policy::Verdict judge(const Render& render) const {
    http::ResponseHead answer = render.answer;
    if (request.is_forced()) answer.fields.remove_if(http::is_set_cookie);
    const http::Date date = http::parse_date(answer.fields.value("Date"), {}).value_or(http::Date());
    return policy::judge(request, answer, date);
  }

  http::RequestHead head;
  policy::Request request;
};

// The render that a shared fetch for this request would have been most like.
const Render& render_for(const PageSamples& page, const std::vector<std::pair<std::string, bool>>& keys,
                         const policy::Request& request) {
  std::tuple<bool, bool, bool, size_t> best{};
  for (size_t i = 0; i < keys.size(); ++i)
    best =
        std::max(best, {keys[i].first == request.key, !keys[i].second, is_bare(page.renders[i].traits), i});
  return page.renders[std::get<3>(best)];
}

struct Copy {
  double samples = 0;
  policy::Lifetime lifetime;
  const policy::Route* route = nullptr;
};

// For requests for one copy that come at random times, returns how many cause a render and how many wait for
// one.
std::pair<double, double> renders_and_waits(const Copy& copy, double requests, Duration period) {
  const double life = to_seconds(copy.lifetime.fresh);
  const double span = std::max(to_seconds(period), 0.001);
  const double rate = requests / span;
  const double expiries = std::max(requests - 1, 0.0) / (1 + rate * life) * std::max(0.0, 1 - life / span);
  const double early = copy.route->beta == policy::Route::auto_beta ? life * copy.route->early_window : 0;
  const double first = std::min(requests, 1.0);
  return {first + expiries,
          first + expiries * std::exp(-rate * (early + to_seconds(copy.lifetime.stale_while_revalidate)))};
}

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

policy::Verdict verdict_under(const policy::Routes& routes, const PageSamples& page) {
  const auto bare = std::ranges::find_if(page.renders.rbegin(), page.renders.rend(),
                                         [](const Render& each) { return is_bare(each.traits); });
  const Replayed stranger(routes, page.url, {});
  policy::Verdict verdict = stranger.judge(bare != page.renders.rend() ? *bare : page.renders.back());
  if (stranger.request.bypass) verdict.refusal = stranger.request.bypass;
  return verdict;
}

Prediction predict(const Survey& survey, const policy::Routes& routes) {
  Prediction prediction;
  double hits = 0;
  const PageSamples* last_rendered = nullptr;
  for (const auto& [name, page] : survey.pages()) {
    // The pages are sorted by URL, and one whose render was not sampled probably behaves like its neighbour.
    if (!page.renders.empty()) last_rendered = &page;
    if (last_rendered == nullptr || page.some_requests.empty()) continue;
    std::vector<std::pair<std::string, bool>> keys;
    double seconds = 0;
    for (const Render& render : last_rendered->renders) {
      const Replayed replayed(routes, page.url, render.traits);
      keys.emplace_back(replayed.request.key, replayed.request.is_personal());
      seconds += to_seconds(render.time) / static_cast<double>(last_rendered->renders.size());
    }

    std::map<std::string, Copy> copies;
    for (const Traits& traits : page.some_requests) {
      const Replayed replayed(routes, page.url, traits);
      const policy::Request& request = replayed.request;
      if (request.bypass) continue;
      const policy::Verdict verdict = replayed.judge(render_for(*last_rendered, keys, request));
      if (verdict.refusal || verdict.lifetime.fresh <= 0s) continue;
      Copy& copy = copies[concat(request.key, '\n', policy::variant_values(request, verdict.vary))];
      copy = {copy.samples + 1, verdict.lifetime, request.route};
    }
    const double weight = page.requests / static_cast<double>(page.some_requests.size());
    for (const auto& [key, copy] : copies) {
      // A copy that appears once in the sample represents many that are each requested once.
      if (copy.samples == 1) continue;
      const double requests = copy.samples * weight;
      const auto [renders, waits] = renders_and_waits(copy, requests, survey.period());
      hits += requests - waits;
      prediction.render_seconds_saved += (requests - renders) * seconds;
    }
    prediction.render_seconds += page.requests * seconds;
  }
  prediction.hit_ratio = survey.requests() > 0 ? std::clamp(hits / survey.requests(), 0.0, 1.0) : 0;
  return prediction;
}

Capacity capacity_in(const Survey& survey) {
  Capacity capacity;
  std::map<size_t, std::vector<double>> slowings;  // by concurrency, in powers of two
  for (const auto& [name, page] : survey.pages()) {
    if (page.renders.size() < 4 || is_file(page)) continue;
    // Each page is compared with itself, so that a mix of quick and slow pages does not look like a slowdown.
    const size_t least = std::bit_ceil(std::ranges::min(page.renders, {}, &Render::concurrency).concurrency);
    std::vector<double> quiet;
    for (const Render& render : page.renders) {
      if (render.concurrency <= least) quiet.push_back(to_seconds(render.time));
    }
    const double usual = median_of(std::move(quiet));
    for (const Render& render : page.renders) {
      capacity.most_seen = std::max(capacity.most_seen, render.concurrency);
      // The time of a quicker page is mostly network delay.
      if (usual > 0.005 && (render.concurrency > least || least <= 2))
        slowings[std::bit_ceil(render.concurrency)].push_back(to_seconds(render.time) / usual);
    }
  }
  for (const auto& [concurrency, each] : slowings) {
    if (each.size() < enough_for_a_level) continue;
    const double slowing = median_of(each);
    if (slowing >= slowed && capacity.carried > 0) return capacity.slowing_past_it = slowing, capacity;
    if (slowing < slowed) capacity.carried = std::min(concurrency, capacity.most_seen);
  }
  return capacity;
}

}  // namespace herdless::advice
