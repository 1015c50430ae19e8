// Seeded interleavings of requests, writes, purges, origin faults and clock steps on the real client path.
// One thread runs two workers, the clients and the origin, so only the seed and the sweeper decide the order.
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <list>

#include "app/site_builder.hpp"
#include "net/local_exchange.hpp"
#include "observe/log.hpp"
#include "proxy/client/serve.hpp"
#include "support/samples.hpp"
#include "support/temp_dir.hpp"
#include "support/wire.hpp"

namespace herdless::test {
namespace {

// Page 0 is always shared, page 1 varies, and page 2 does anything.
constexpr size_t page_count = 3;

// Renders that began before these numbers are out of date.
struct Floors {
  size_t hard = 0;
  size_t soft = 0;
};

// What the origin knew when it made an answer.
struct Made {
  size_t page;
  size_t began;  // a 304 moves it on
  std::string for_request;
  std::string language;  // if it said that it varies
  bool is_shareable;
  bool is_public;
  std::string body;
  std::string kept_for_agent;  // a refusal that gives a lifetime may go to the same asker again
};

class Visitor final : public net::LocalExchange {
 public:
  Visitor(net::Loop& loop, http::RequestHead request, size_t its_page, Floors then)
      : LocalExchange(std::move(request), {{}, "192.0.2.1"}), page(its_page), floors(then), loop_(loop) {}

  Task<net::Fault> send(http::Bytes bytes, bool last) override {
    if (is_slow) co_await net::sleep_for(loop_, 0s);
    co_await LocalExchange::send(bytes, last);
    co_return left_ ? net::Fault::reset : net::Fault::none;
  }
  void watch_for_departure(std::function<void()> notify) override { on_departure_ = std::move(notify); }
  bool has_left() const override { return left_; }

  void leave() {
    left_ = true;
    if (on_departure_) on_departure_();
  }

  const size_t page;
  const Floors floors;
  bool is_slow = false;
  size_t written_at = 0;  // for a write: when the origin answered it

 private:
  net::Loop& loop_;

  std::function<void()> on_departure_;
  bool left_ = false;
};

struct OriginCall {
  Wire wire;
  Message request = {};
  size_t began = 0;
  std::optional<std::string> unsent = {};
};

class Stage {
 public:
  explicit Stage(uint64_t seed) : random_(seed) {
    const net::Address address = net::Address::of_unix_socket(dir_.path("app")).value();
    EXPECT_EQ(bind_to(listener_.descriptor(), address), 0);
    listen(listener_.descriptor(), 4096);
    const auto site = app::build_site(
        config::parse_config("origin: {url: 'unix:" + dir_.path("app") +
                                 "', max_concurrency: 6}\n"
                                 "defaults: {ttl: 20s, stale_if_error: 1h}\n"
                                 "routes: [{path: /1, stale_while_revalidate: 5s, on_write: soft}]",
                             "test.yaml"),
        metrics_, {});
    for (size_t i = 0; i < 2; ++i) {
      proxy::Worker& worker = *workers_.emplace_back(
          new proxy::Worker{i, loop_, [this] { return now_; }, Random(seed + i), storage_, site});
      contexts_.emplace_back(new proxy::WorkerContext{worker, metrics_.worker(i), access_log_});
    }
  }

  void run(int steps) {
    loop_.post([this, steps] { loop_.spawn(direct(steps)); });
    loop_.run();
    EXPECT_EQ(storage_.store.totals().flights, 0U);
  }

  std::map<std::string, size_t> seen;

 private:
  size_t below(size_t limit) { return random_.bits() % limit; }

  Task<> direct(int steps) {
    for (int step = 0; step < steps || (step < 100 * steps && !(visitors_.empty() && calls_.empty() &&
                                                                storage_.store.totals().flights == 0));
         ++step) {
      take_calls();
      step < steps ? act() : answer_some();
      for (size_t turns = step < steps ? below(4) : 2; turns > 0; --turns) co_await net::sleep_for(loop_, 0s);
    }
    EXPECT_EQ(visitors_.size(), 0U) << "requests were never answered";
    loop_.stop();
  }

  void act() {
    const size_t dice = below(100);
    if (dice < 25) return arrive("GET", below(page_count), below(4) == 0);
    if (dice < 88) return answer_some();
    if (dice < 90) return arrive("POST", below(page_count), false);
    if (dice < 94) return purge(below(page_count));
    if (dice < 96) return void(now_ += 1s * below(15));
    if (dice < 98 && !visitors_.empty())
      return std::next(visitors_.begin(), static_cast<ptrdiff_t>(below(visitors_.size())))->leave();
    // Enough in a row to make a stored page hot.
    for (int i = 0;
         i < 70 && !storage_.store.entries_of("http://site.test/0").empty() && visitors_.size() < 40; ++i)
      arrive("GET", 0, false);
  }

  void arrive(const std::string& method, size_t page, bool is_member) {
    Lines lines{"Host: site.test", concat("Accept-Language: l", below(2)), concat("X-Request-Id: ", ++clock_),
                concat("User-Agent: ", below(4))};
    if (is_member && page != 0) lines.push_back(concat("Cookie: user=", below(3)));
    visitors_
        .emplace_back(loop_, http::RequestHead{method, concat('/', page), 11, fields_of(lines)}, page,
                      floors_[page])
        .is_slow = below(5) == 0;
    loop_.spawn(visit(std::prev(visitors_.end()), *contexts_[below(2)]));
  }

  Task<> visit(std::list<Visitor>::iterator visitor, proxy::WorkerContext& context) {
    cache::Hint hint;
    const policy::Request request =
        policy::classify(visitor->incoming().head, {}, context.worker.site->routes);
    if (context.hot_entries.find(request, hint, now_, random_) != nullptr) ++seen["hot"];
    co_await proxy::serve(context, *visitor);
    EXPECT_TRUE(visitor->head || visitor->has_left());
    if (visitor->head) check(*visitor);
    visitors_.erase(visitor);
  }

  void purge(size_t page) {
    using Scope = cache::Purge::Scope;
    const Scope scope = std::array{Scope::url, Scope::prefix, Scope::tag}.at(below(3));
    const bool soft = below(2) == 0;
    storage_.purger.purge({scope, concat(scope == Scope::tag ? "PAGE-" : "http://site.test/", page), soft},
                          now_);
    (soft ? floors_[page].soft : floors_[page].hard) = ++clock_;
  }

  void check(Visitor& visitor) {
    const http::Fields& asked = visitor.incoming().head.fields;
    const std::string outcome(visitor.head->fields.value("X-Cache"));
    ++seen[outcome];
    if (!visitor.incoming().head.is_get() && visitor.head->status == 204) {
      size_t& floor = visitor.page == 1 ? floors_[1].soft : floors_[visitor.page].hard;
      floor = std::max(floor, visitor.written_at);
    }
    const auto number = http::parse_decimal(visitor.head->fields.value("X-Made"));
    if (!number) return;
    const Made& made = made_.at(*number);
    EXPECT_EQ(made.page, visitor.page);
    EXPECT_TRUE(visitor.is_whole ? visitor.body == made.body : made.body.starts_with(visitor.body))
        << "the wrong bytes";
    EXPECT_TRUE(made.language.empty() || made.language == asked.value("Accept-Language"))
        << "the wrong variant";
    if (made.for_request != asked.value("X-Request-Id") && made.kept_for_agent != asked.value("User-Agent")) {
      EXPECT_TRUE(made.is_shareable) << "one client's " << visitor.head->status << " went to another as "
                                     << outcome;
      EXPECT_TRUE(made.is_public || !asked.has("Cookie")) << "a member got a stranger's page";
    }
    if (visitor.head->status != 200) return;
    EXPECT_GT(made.began, visitor.floors.hard) << "a page from before a hard purge, as " << outcome;
    EXPECT_TRUE(made.began > visitor.floors.soft || (outcome != "HIT" && outcome != "EARLY"))
        << "fresh after a soft purge";
  }

  void take_calls() {
    for (int socket = 0; (socket = accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC)) >= 0;)
      connected_.push_back({Wire(socket)});
    for (auto next = connected_.begin(); next != connected_.end();) {
      const auto call = next++;
      if (pollfd sent{call->wire.descriptor(), POLLIN, 0}; poll(&sent, 1, 0) == 0) continue;
      call->request = call->wire.read_head();
      call->began = ++clock_;
      calls_.splice(calls_.end(), connected_, call);
    }
    const auto renders = std::count_if(calls_.begin(), calls_.end(), [](const OriginCall& call) {
      return call.request.start_line.starts_with("GET /0");
    });
    EXPECT_LE(renders, 2);
    seen["two renders"] += renders == 2 ? 1 : 0;
  }

  void answer_some() {
    if (calls_.empty()) return;
    const auto call = std::next(calls_.begin(), static_cast<ptrdiff_t>(below(calls_.size())));
    if (!call->unsent) call->unsent = answer_to(*call);
    const size_t size = below(2) == 0 ? call->unsent->size() : 1 + below(call->unsent->size());
    const bool breaks = below(30) == 0;
    if (!breaks) call->wire.send(call->unsent->substr(0, size));
    if (breaks || call->unsent->erase(0, size).empty()) calls_.erase(call);
  }

  std::string answer_to(const OriginCall& call) {
    const Message& request = call.request;
    const std::string id = request.header("X-Request-Id");
    if (request.start_line.starts_with("POST")) {
      for (Visitor& visitor : visitors_) {
        if (visitor.incoming().head.fields.value("X-Request-Id") == id) visitor.written_at = ++clock_;
      }
      return response_text(204, {"Connection: close"}, "");
    }
    const size_t page = std::stoul(request.target().substr(1));
    if (request.has("If-None-Match") && below(2) == 0) {
      Made& confirmed = made_.at(std::stoul(request.header("If-None-Match").substr(1)));
      confirmed.began = std::max(confirmed.began, call.began);
      return response_text(304, {"Connection: close"}, "");
    }
    static const Lines kinds{"X: plain", "Cache-Control: public", "Cache-Control: s-maxage=0",
                             "Cache-Control: private", "Set-Cookie: id=1"};
    const size_t kind = below(page == 2 ? kinds.size() : page + 1);
    const int status = page == 0 || below(6) != 0 ? 200 : std::array{403, 429, 500, 503}.at(below(4));
    const bool is_members = request.has("Cookie");
    const bool is_shareable =
        status == 503 ? !is_members && kind < 3 : status == 200 && (is_members ? kind == 1 : kind < 3);
    made_.push_back({page, call.began, id, page == 1 ? request.header("Accept-Language") : "", is_shareable,
                     kind == 1 || status == 503,
                     concat(made_.size(), patterned(below(5) == 0 ? 40'000 : 300)),
                     status / 100 == 4 && (kind == 1 || kind == 2) ? request.header("User-Agent") : ""});
    return response_text(status,
                         {"Connection: close", kinds[kind], concat("Cache-Tag: page-", page),
                          concat("X-Made: ", made_.size() - 1), concat("ETag: \"", made_.size() - 1, '"'),
                          page == 1 ? "Vary: Accept-Language" : "X: same"},
                         made_.back().body);
  }

  Random random_;
  Time now_{1000h};
  size_t clock_ = 0;  // counts events
  std::array<Floors, page_count> floors_;
  std::vector<Made> made_;

  TempDir dir_;
  Wire listener_{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  proxy::Storage storage_{config::defaults().cache};
  observe::Metrics metrics_{2};
  observe::AccessLog access_log_{{"off"}, 2};
  net::Loop loop_;

  std::vector<std::unique_ptr<proxy::Worker>> workers_;
  std::vector<std::unique_ptr<proxy::WorkerContext>> contexts_;
  std::list<Visitor> visitors_;
  std::list<OriginCall> connected_;  // whose request has yet to come
  std::list<OriginCall> calls_;
};

}  // namespace

TEST(Interleavings, TheClientPathKeepsItsPromisesInAnyOrderOfEvents) {
  std::string log;
  observe::redirect_log([&](std::string_view line) { log += line; });
  std::map<std::string, size_t> seen;
  const auto kinds = {"hot",         "two renders", "HIT",         "STALE",
                      "STALE-ERROR", "COLLAPSED",   "REVALIDATED", "BYPASS"};
  // The sockets' timing changes what a seed does, so further seeds are played while a kind is still rare.
  const auto is_rare = [&](const char* what) { return seen[what] <= 10; };
  for (uint64_t seed = 1;
       (seed <= 25 || (seed <= 100 && std::ranges::any_of(kinds, is_rare))) && !HasFailure(); ++seed) {
    SCOPED_TRACE(concat("seed ", seed));
    Stage stage(seed);
    stage.run(800);
    for (const auto& [what, count] : stage.seen) seen[what] += count;
  }
  observe::redirect_log(nullptr);
  EXPECT_THAT(log, testing::Not(testing::HasSubstr("internal error")));
  for (const char* what : kinds) EXPECT_FALSE(is_rare(what)) << "the runs must exercise " << what;
}

}  // namespace herdless::test
