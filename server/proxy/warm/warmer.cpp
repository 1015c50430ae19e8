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

// The pages of one item, by when each is next looked at.
class Rota : public std::enable_shared_from_this<Rota> {
 public:
  Rota(Worker& worker, WarmItem item, std::function<void()> wake)
      : worker_(worker), item_(std::move(item)), wake_(std::move(wake)) {}

  // Pages that are still listed keep their turn, so that a long list is got through however often it is read.
  void replace_pages(std::vector<http::Url> pages) {
    listed_.clear();
    for (http::Url& url : pages) {
      listed_.insert(url.text());
      if (in_rota_.insert(url.text()).second) waiting_.emplace(Time::min(), Page{std::move(url)});
    }
    wake_();
  }

  // Gives the time until there is more to start.
  Duration start_due() {
    // A few at a time, since a look at a page that is still fresh ends without a wait.
    for (int turn = 0; turn < 256; ++turn) {
      if (running_ >= pages_at_once || waiting_.empty()) return Duration::max();
      if (waiting_.begin()->first > worker_.now()) return waiting_.begin()->first - worker_.now();
      Page page = std::move(waiting_.extract(waiting_.begin()).mapped());
      if (listed_.contains(page.url.text())) {
        ++running_;
        worker_.loop.spawn(visit(shared_from_this(), std::move(page)));
      } else {
        in_rota_.erase(page.url.text());
      }
    }
    return 0s;
  }

 private:
  struct Page {
    http::Url url;
    int failures = 0;
  };

  static Task<> visit(std::shared_ptr<Rota> self, Page page) {
    Worker& worker = self->worker_;

    const std::optional<Duration> every = self->item_.every;
    const Schedule schedule = [every](const policy::Freshness& freshness) {
      return every ? freshness.fetch_began() + *every : policy::warming_time(freshness);
    };
    const Time began = worker.now();
    const Refreshed result = co_await refresh(worker, page.url, schedule, Purpose::warming);

    const Time now = worker.now();
    Duration pause = shortest_pause;
    if (result.cause) {
      observe::log_warning(
          "warm", concat("warming ", page.url.text(), " stored nothing: ", name_of(result.cause.reason)));
      const bool failed = policy::is_failure(result.status);
      pause =
          failed ? policy::backoff_after(++page.failures, worker.random) : every.value_or(uncacheable_pause);
    } else if (const auto due = next_due(worker, page.url, schedule, Purpose::warming)) {
      page.failures = 0;
      // Looking again long before then notices a purge or an eviction.
      pause = std::min<Duration>(std::max(*due, began + shortest_pause) - now,
                                 self->item_.is_sitemap ? 1min : 1s);
    }
    self->waiting_.emplace(now + pause, std::move(page));
    --self->running_;
    self->wake_();
  }

  Worker& worker_;
  WarmItem item_;
  std::function<void()> wake_;
  std::multimap<Time, Page> waiting_;
  size_t running_ = 0;
  std::set<std::string> listed_;
  std::set<std::string> in_rota_;  // waiting, or being fetched
};

Task<> follow_sitemap(Worker& worker, WarmItem item, std::weak_ptr<Rota> rota) {
  Time read_again = Time::min();
  int failures = 0;
  for (bool running = true; running && !rota.expired();) {
    if (worker.now() >= read_again) {
      Sitemap sitemap = co_await read_sitemap(worker, item.url);
      if (!sitemap.error.empty()) observe::log_warning("sitemap", "sitemap " + sitemap.error);
      if (sitemap.foreign > 0) {
        observe::log_warning("foreign", concat("sitemap ", item.url.text(), ": left out ", sitemap.foreign,
                                               " URLs of other sites"));
      }
      const bool failed = sitemap.pages.empty() && !sitemap.error.empty();
      failures = failed ? failures + 1 : 0;
      read_again = worker.now() + (failed ? policy::backoff_after(failures, worker.random)
                                          : item.every.value_or(sitemap_interval));
      if (const auto alive = rota.lock(); alive && !failed) alive->replace_pages(std::move(sitemap.pages));
    }
    running = co_await net::sleep_for(worker.loop, 250ms);
  }
}

}  // namespace

Task<> keep_warm(Worker& worker, WarmItem item, std::weak_ptr<const void> wanted) {
  net::Event changed(worker.loop);
  const auto rota = std::make_shared<Rota>(worker, item, changed.notifier());
  if (item.is_sitemap) {
    worker.loop.spawn(follow_sitemap(worker, item, rota));
  } else {
    rota->replace_pages({item.url});
  }
  for (net::Wake wake = net::Wake::ready; wake != net::Wake::cancelled && !wanted.expired();) {
    const Duration pause = std::min<Duration>(rota->start_due(), 250ms);
    wake = co_await changed.wait(net::now() + pause);
  }
}

}  // namespace herdless::proxy
