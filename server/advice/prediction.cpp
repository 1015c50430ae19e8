#include "advice/prediction.hpp"

#include <cmath>

#include "advice/evidence.hpp"
#include "http/message/cookies.hpp"
#include "policy/request/family.hpp"
#include "policy/sharing/shared_fetch.hpp"

namespace herdless::advice {
namespace {

constexpr double slowed = 1.6;
constexpr size_t enough_for_a_level = 8;

// A sampled request, as these routes see it.
struct Replayed {
  Replayed(const policy::Routes& routes, const http::Url& url, const Traits& traits)
      : head(request_with(traits, url.authority, url.target)),
        request(policy::classify(head, {.scheme = url.scheme}, routes)) {
    if (request.is_forced()) policy::drop_credentials(request, head);
  }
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
  double weight = 1;   // how many requests each sample represents
  double seconds = 0;  // of a render
  double success = 1;  // the share of renders that do not fail
  double readers = 0;  // samples that may read it, but whose own answers are not stored
                       // These are for a copy whose requests are replayed one by one.
  std::optional<Time> ready_at = {};
  double progress = 0;  // towards the next render that succeeds

  // Jitter shortens each lifetime by a random part.
  double life() const { return to_seconds(lifetime.fresh) * (1 - route->jitter / 2); }
  double early() const { return route->beta == policy::Route::auto_beta ? life() * route->early_window : 0; }
};

// For requests for one copy that come at random times, returns how many cause a render and how many wait for
// one.
std::pair<double, double> renders_and_waits(const Copy& copy, double requests, Duration period) {
  const double life = copy.life();
  const double span = std::max(to_seconds(period), 0.001);
  const double rate = requests / span;
  const double expiries = std::max(requests - 1, 0.0) / (1 + rate * life) * std::max(0.0, 1 - life / span);
  const double first = std::min(requests, 1.0);
  return {
      first + expiries,
      first + expiries * std::exp(-rate * (copy.early() + to_seconds(copy.lifetime.stale_while_revalidate)))};
}

// A copy that appears once in a page's sample represents others that were not sampled. This returns how often
// each of them is requested, by Chao's estimate of unseen kinds. That estimate holds only for a few times the
// sample's size, and beyond it we assume that no more repeats come.
double requests_for_a_rare_copy(double once, double twice, double weight) {
  if (once == 0 || twice == 0) return 1;
  const double scale = std::min(weight, 4.0);
  const double unseen = once * once / (2 * twice);
  return once * scale / (once + unseen * (1 - std::exp(-(scale - 1) * once / unseen)));
}

// A page with few requests has all of them in its sample, and they are replayed at their own times. Averages
// would miss most of what a long tail costs. A busy page's requests are taken to come at random times.
class Predictor {
 public:
  Predictor(const policy::Routes& routes, Duration period) : routes_(routes), period_(period) {}

  void add(const PageSamples& page, const PageSamples& rendered) {
    std::vector<std::pair<std::string, bool>> keys;
    double seconds = 0;
    for (const Render& render : rendered.renders) {
      const Replayed replayed(routes_, page.url, render.traits);
      keys.emplace_back(replayed.request.key, replayed.request.is_personal());
      seconds += to_seconds(render.time) / static_cast<double>(rendered.renders.size());
    }
    prediction_.render_seconds += page.requests * seconds;
    const double success = page.answers > 0 ? 1 - page.failures / page.answers : 1;
    if (success <= 0) return;

    const double weight = page.requests / static_cast<double>(page.some_requests.size());
    const bool is_whole_sample = weight < 1.05;
    std::map<std::string, Copy*> copies;
    for (size_t i = 0; i < page.some_requests.size(); ++i) {
      const Replayed replayed(routes_, page.url, page.some_requests[i]);
      const policy::Request& request = replayed.request;
      if (request.bypass) continue;
      policy::Verdict verdict = replayed.judge(render_for(rendered, keys, request));
      // A member whose own answer is not stored may still get a stranger's public copy.
      const bool only_reads = verdict.refusal && request.is_personal();
      if (only_reads) {
        Traits traits = page.some_requests[i];
        std::erase_if(traits, [](const Trait& each) {
          return each.feature.kind == Feature::Kind::cookie || each.feature.kind == Feature::Kind::header;
        });
        const Replayed stranger(routes_, page.url, traits);
        verdict = stranger.judge(render_for(rendered, keys, stranger.request));
        if (!verdict.is_public) continue;
      }
      if (verdict.refusal || verdict.lifetime.fresh <= 0s) continue;
      Copy*& copy = copies[concat(request.key, '\n', policy::variant_values(request, verdict.vary))];
      if (copy == nullptr)
        copy = &copies_.emplace_back(Copy{0, verdict.lifetime, request.route, weight, seconds, success});
      (only_reads ? copy->readers : copy->samples) += 1;
      bool& is_known =
          known_families_[concat(request.route->index, page.url.authority, policy::family_of(request))];
      is_known |= !is_whole_sample;
      if (is_whole_sample) {
        arrivals_.push_back({page.request_times[i], copy, &is_known,
                             policy::goes_untouched(request, policy::Sharing::unknown), only_reads});
      }
    }
    if (is_whole_sample) return;
    double once = 0, twice = 0;
    for (const auto& [key, copy] : copies)
      once += copy->samples == 1 ? 1 : 0, twice += copy->samples == 2 ? 1 : 0;
    const double repeats = requests_for_a_rare_copy(once, twice, weight);
    for (const auto& [key, copy] : copies) {
      if (copy->samples > 0) estimate(*copy, copy->samples == 1 ? repeats : copy->samples * weight);
    }
  }

  Prediction finish(double requests) && {
    std::ranges::stable_sort(arrivals_, {}, &Arrival::at);
    for (const Arrival& arrival : arrivals_) replay(arrival);
    prediction_.hit_ratio = requests > 0 ? std::clamp(hits_ / requests, 0.0, 1.0) : 0;
    return prediction_;
  }

 private:
  struct Arrival {
    Time at;
    Copy* copy;
    bool* is_family_known;
    bool keeps_cookies;  // while nothing is known of its family, and then its answer is not stored
    bool only_reads;
  };

  // The copy's samples represent as many copies as it takes for each to get this many requests.
  void estimate(const Copy& copy, double requests) {
    const double copies = copy.samples * copy.weight / requests;
    const auto [renders, waits] = renders_and_waits(copy, requests, period_);
    hits_ += (copy.samples + copy.readers) * copy.weight * std::max(1 - waits / copy.success / requests, 0.0);
    prediction_.render_seconds_saved +=
        copies * std::max(requests - renders / copy.success, 0.0) * copy.seconds;
  }

  void replay(const Arrival& arrival) {
    Copy& copy = *arrival.copy;
    const bool was_family_known = std::exchange(*arrival.is_family_known, true);
    const double age = copy.ready_at ? to_seconds(arrival.at - *copy.ready_at) : HUGE_VAL;
    const bool is_usable = age < copy.life() + to_seconds(copy.lifetime.stale_while_revalidate);
    // A negative age means that the request waits for a render that is under way.
    if (is_usable && age >= 0) hits_ += copy.weight;
    if (age < copy.life() - copy.early()) {
      prediction_.render_seconds_saved += copy.weight * copy.seconds;
      return;
    }
    if (arrival.only_reads || (!was_family_known && arrival.keeps_cookies)) return;
    copy.progress += copy.success;
    if (copy.progress < 0.5) return;
    copy.progress -= 1;
    const std::chrono::duration<double> wait(is_usable ? 0 : copy.seconds);
    copy.ready_at = arrival.at + std::chrono::duration_cast<Duration>(wait);
  }

  const policy::Routes& routes_;
  Duration period_;
  std::deque<Copy> copies_;
  std::map<std::string, bool> known_families_;
  std::vector<Arrival> arrivals_;
  double hits_ = 0;
  Prediction prediction_;
};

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
  Predictor predictor(routes, survey.period());
  const PageSamples* last_rendered = nullptr;
  for (const auto& [name, page] : survey.pages()) {
    // The pages are sorted by URL, and one whose render was not sampled probably behaves like its neighbour.
    if (!page.renders.empty()) last_rendered = &page;
    if (last_rendered != nullptr && !page.some_requests.empty()) predictor.add(page, *last_rendered);
  }
  return std::move(predictor).finish(survey.requests());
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
