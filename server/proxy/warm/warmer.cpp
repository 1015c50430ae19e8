#include "proxy/warm/warmer.hpp"

#include <map>
#include <set>

#include "observe/log.hpp"
#include "proxy/warm/refresh.hpp"
#include "proxy/warm/sitemap.hpp"

namespace herdless::proxy {
namespace {

constexpr size_t pages_at_once = 8;
constexpr Duration sitemap_interval = 1h;
constexpr Duration uncacheable_pause = 1min;
constexpr Duration shortest_pause = 100ms;

// The pages of one item of `warm`, ordered by when each is next checked.
class WarmQueue : public std::enable_shared_from_this<WarmQueue> {
 public:
  WarmQueue(Worker& worker, WarmItem item, std::function<void()> wake)
      : worker_(worker), item_(std::move(item)), wake_(std::move(wake)) {}

  // Pages that are still listed keep their place, so that a long list is finished however often it is read.
  void replace_pages(std::vector<std::string> urls, cache::Reservation memory) {
    std::set<std::string_view> unknown(urls.begin(), urls.end());
    std::erase_if(waiting_, [&](const auto& each) { return unknown.erase(each.second.url) == 0; });
    for (auto& [url, is_listed] : running_) is_listed = unknown.erase(url) > 0;
    for (std::string& url : urls) {
      if (unknown.erase(url) > 0) waiting_.emplace(Time::min(), Page{std::move(url)});
    }
    memory_ = std::move(memory);
    wake_();
  }

  bool has_started_every_page() const { return !waiting_.contains(Time::min()); }

  // Returns the time until another page is due.
  Duration start_due() {
    // Checking a fresh page never suspends, so this limit lets the loop's other work run.
    for (int turn = 0; turn < 256; ++turn) {
      if (running_.size() >= pages_at_once || waiting_.empty()) return Duration::max();
      if (waiting_.begin()->first > worker_.now()) return waiting_.begin()->first - worker_.now();
      Page page = std::move(waiting_.extract(waiting_.begin()).mapped());
      running_[page.url] = true;
      worker_.loop.spawn(visit(shared_from_this(), std::move(page)));
    }
    return 0s;
  }

 private:
  struct Page {
    std::string url;
    int failures = 0;
  };

  static Task<> visit(std::shared_ptr<WarmQueue> self, Page page) {
    Worker& worker = self->worker_;
    const http::Url url = http::parse_url(page.url).value();
    const std::optional<Duration> every = self->item_.every;
    const Schedule schedule = [every](const policy::Freshness& freshness) {
      return every ? freshness.fetch_began() + *every : policy::warming_time(freshness);
    };
    const Time began = worker.now();
    const Refreshed result = co_await refresh(worker, url, schedule, Purpose::warming);

    const Time now = worker.now();
    Duration pause = shortest_pause;
    if (result.cause) {
      observe::log_warning("warm",
                           concat("warming ", page.url, " stored nothing: ", name_of(result.cause.reason)));
      const bool failed = policy::is_failure(result.status);
      pause =
          failed ? policy::backoff_after(++page.failures, worker.random) : every.value_or(uncacheable_pause);
    } else if (const auto due = next_due(worker, url, schedule, Purpose::warming)) {
      page.failures = 0;
      // Checking again long before the page is due notices a purge or an eviction.
      pause = std::min<Duration>(std::max(*due, began + shortest_pause) - now,
                                 self->item_.is_sitemap ? 1min : 1s);
    }
    const bool is_listed = self->running_.extract(page.url).mapped();
    if (is_listed) self->waiting_.emplace(now + pause, std::move(page));
    self->wake_();
  }

  Worker& worker_;
  WarmItem item_;
  std::function<void()> wake_;
  std::multimap<Time, Page> waiting_;
  std::map<std::string, bool> running_;  // by URL, whether the page is still listed
  cache::Reservation memory_;
};

// A sitemap whose URLs do not fit in memory is warmed one part after another.
Task<> follow_sitemap(Worker& worker, WarmItem item, std::weak_ptr<WarmQueue> queue) {
  Time read_again = Time::min();
  size_t skip = 0;
  int failures = 0;
  for (bool running = true; running && !queue.expired();) {
    if (worker.now() >= read_again && (skip == 0 || queue.lock()->has_started_every_page())) {
      Sitemap sitemap = co_await read_sitemap(worker, item.url, skip);
      if (!sitemap.error.empty()) observe::log_warning("sitemap", "sitemap " + sitemap.error);
      if (sitemap.foreign > 0) {
        observe::log_warning("foreign", concat("sitemap ", item.url.text(), ": left out ", sitemap.foreign,
                                               " URLs of other sites"));
      }
      const bool failed = sitemap.pages.empty() && !sitemap.error.empty();
      failures = failed ? failures + 1 : 0;
      // A failure while reading a later part must not make it start over at once, since the error may be
      // permanent.
      const bool retries = failed && skip == 0;
      skip = sitemap.next;
      const Duration interval = skip > 0 ? 0s : item.every.value_or(sitemap_interval);
      read_again = worker.now() + (retries ? policy::backoff_after(failures, worker.random) : interval);
      if (const auto alive = queue.lock(); alive && !sitemap.pages.empty())
        alive->replace_pages(std::move(sitemap.pages), std::move(sitemap.memory));
    }
    running = co_await net::sleep_for(worker.loop, 250ms);
  }
}

}  // namespace

Task<> keep_warm(Worker& worker, WarmItem item, std::weak_ptr<const void> wanted) {
  net::Event changed(worker.loop);
  const auto queue = std::make_shared<WarmQueue>(worker, item, changed.notifier());
  if (item.is_sitemap) {
    worker.loop.spawn(follow_sitemap(worker, item, queue));
  } else {
    queue->replace_pages({item.url.text()}, {});
  }
  for (net::Wake wake = net::Wake::ready; wake != net::Wake::cancelled && !wanted.expired();) {
    const Duration pause = std::min<Duration>(queue->start_due(), 250ms);
    wake = co_await changed.wait(net::now() + pause);
  }
}

}  // namespace herdless::proxy
