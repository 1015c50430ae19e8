#include "advice/surveyor.hpp"

#include "advice/advice.hpp"
#include "cache/budget/parts.hpp"
#include "observe/log.hpp"
#include "policy/request/key.hpp"

namespace herdless::advice {
namespace {

constexpr Duration check_interval = 1min;
constexpr size_t most_warnings = 1000;
constexpr size_t most_restrictions_reported = 10;
// A stranger can make a copy look suspect, so these bound the renders that this costs in one interval.
constexpr size_t most_drops = 100;
constexpr size_t most_drops_of_a_page = 3;

}  // namespace

void Surveyor::set_running(config::Config config) {
  thread_.add([this, config = std::move(config)] {
    running_ = config;
    // A restriction outlasts a reload, unless the new file does its work.
    const auto is_in_the_file = [&](const Restriction& each) { return !is_needed(each, running_); };
    if (std::erase_if(restrictions_, is_in_the_file) > 0) return publish_restrictions();
    restricted_ = with_restrictions(running_, restrictions_);
  });
}

void Surveyor::collect(Time now) {
  if (is_collecting_.exchange(true)) return;
  thread_.add([this, now] {
    take_samples();
    if (next_check_ && now >= next_check_) {
      if (running_.mode == config::Mode::cache) log_warnings();
      dropped_.clear();
    }
    if (now >= next_check_) next_check_ = now + check_interval;
    is_collecting_ = false;
  });
}

Surveyor::Actions Surveyor::take_actions() {
  const std::lock_guard lock(mutex_);
  return std::exchange(published_, {});
}

void Surveyor::inspect(std::function<void(const Survey&, const config::Config&)> look) {
  thread_.add([this, look = std::move(look)] { take_samples(), look(survey_, running_); });
}

void Surveyor::report_restrictions(std::vector<Finding>& findings) const {
  if (restrictions_.empty() || running_.mode == config::Mode::observe) return;
  const Evidence evidence = gather_evidence(survey_);
  for (const Finding& warning : warnings_for(evidence, running_))
    std::erase_if(findings, [&](const Finding& each) { return each.text == warning.text; });
  std::vector<Finding> warnings = warnings_for(evidence, restricted_);
  // The log has all of them.
  for (size_t i = 0; i < std::min(restrictions_.size(), most_restrictions_reported); ++i) {
    const Restriction& latest = restrictions_[restrictions_.size() - 1 - i];
    warnings.push_back({Finding::Level::warning, "pages", latest.shown_path, describe(latest, restricted_)});
  }
  findings.insert(findings.begin(), warnings.begin(), warnings.end());
}

void Surveyor::take_samples() {
  const bool is_observing = running_.mode == config::Mode::observe;
  const observe::SampleQueue::Batch batch = samples_.take();
  survey_.add(batch, cache::part::survey(running_.cache.max_memory, is_observing));
  // The sampler's rate bounds this work, since only a page with a new render is examined.
  std::set<const PageSamples*> rendered;
  for (const observe::RenderSample& render : batch.renders) {
    senders_.add(render.client);
    std::string name;
    policy::append_site(name, render.request.scheme, render.request.head.fields.value("Host"));
    const auto page = survey_.pages().find(name.append(http::path_of(render.request.head.target)));
    if (is_observing || page == survey_.pages().end()) continue;
    rendered.insert(&page->second);
    drop_suspect_copy(render, page->second);
  }
  senders_.trim(survey_);
  for (const PageSamples* page : rendered) examine(*page);
}

// The next request renders the page again. If it has no credentials, later fetches have none either. If it
// has, its render adds to the evidence.
void Surveyor::drop_suspect_copy(const observe::RenderSample& sample, const PageSamples& page) {
  std::optional<std::string> key = key_that_shows_credentials(sample, page, restricted_.routes);
  if (!key || dropped_.size() >= most_drops || dropped_.count(digest_of(*key)) >= most_drops_of_a_page)
    return;
  dropped_.insert(digest_of(*key));
  observe::log_warning("personal copy",
                       concat("purging ", http::escape_as_a_browser_would(page.shown_path),
                              ", since the app called it public and it shows a visitor's credentials"));
  const std::lock_guard lock(mutex_);
  published_.keys_to_purge.push_back(std::move(*key));
}

void Surveyor::examine(const PageSamples& page) {
  // A page that is not cached is rendered for every visitor. So if strangers have planted their addresses in
  // it, the next ordinary visitor undoes their work.
  const auto is_refuted = [&](const Restriction& each) {
    return each.cause.kind == Feature::Kind::visitor && each.is_for(page.url) &&
           is_seen_without_address(page, senders_);
  };
  if (std::erase_if(restrictions_, is_refuted) > 0) {
    observe::log_info(concat(http::escape_as_a_browser_would(page.shown_path),
                             " is cached again, since it does not show every visitor's address"));
    publish_restrictions();
  }

  const std::optional<Feature> cause = proved_cause(page, restricted_.routes, senders_);
  // A route would read a star in the host as a wildcard.
  if (!cause || page.url.authority.find('*') != std::string::npos) return;
  Restriction restriction{page.url, page.shown_path, *cause};
  if (std::ranges::count(restrictions_, restriction) > 0 || !is_needed(restriction, restricted_)) return;
  const auto is_of_page = [&](const Restriction& each) { return each.is_for(page.url); };
  if (restrictions_.size() >= most_restrictions ||
      std::cmp_greater_equal(std::ranges::count_if(restrictions_, is_of_page), most_restrictions_of_a_page)) {
    observe::log_warning(
        "restrictions",
        concat(http::escape_as_a_browser_would(page.shown_path), " depends on ", cause->text(),
               " and is still shared, since herdless has reached its limit of restrictions; "
               "run `herdless advise`, and change the file"));
    return;
  }
  restrictions_.push_back(std::move(restriction));
  publish_restrictions();
}

void Surveyor::publish_restrictions() {
  restricted_ = with_restrictions(running_, restrictions_);
  const std::lock_guard lock(mutex_);
  published_.restrictions = restrictions_;
}

void Surveyor::log_warnings() {
  for (const Finding& finding : warnings_for(gather_evidence(survey_), restricted_)) {
    if (warned_of_.size() < most_warnings && warned_of_.insert(finding.text).second)
      observe::log_warning(finding.text);
  }
}

}  // namespace herdless::advice
