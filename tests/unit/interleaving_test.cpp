#include <gmock/gmock.h>
#include <unistd.h>

#include <list>
#include <map>

#include "cache/flight/lookup.hpp"
#include "support/purge.hpp"
#include "support/samples.hpp"

// Random interleavings of requests, disconnects, origin faults, invalidations and clock steps, against
// the real store and flights. Clients move only when they are woken, so a lost wake-up leaves one unanswered.
namespace herdless::test {
namespace {

using Action = cache::Lookup::Action;
using cache::Step;
using PieceState = cache::Broadcast::Piece::State;

// What the origin knew when it made an answer.
struct Rendered {
  std::string key;
  std::optional<std::string> language;  // if it said that it varies
  bool shareable;
  bool is_public;
  size_t invalidations;  // of its key, when its fetch began
  std::string body;
};

struct Client {
  Client(const policy::Routes& routes, const std::string& target, const Lines& lines)
      : sample(routes, target, lines) {}

  Sample sample;
  cache::Hint hint;
  std::optional<cache::Reader> reader;
  size_t invalidations = 0;  // of its key, when it last looked
  std::string received;
  bool woken = false;
  int endings = 0;
};

struct OriginFetch {
  cache::Fill fill;
  size_t invalidations;
  std::optional<std::string> unsent;  // set once the head is out
};

class World {
 public:
  explicit World(uint64_t seed) : random_(seed) {}

  void run(int steps) {
    for (int i = 0; i < steps && !testing::Test::HasFailure(); ++i) {
      const size_t dice = below(100);
      if (dice < 25) {
        arrive();
      } else if (dice < 55) {
        step_fetch();
      } else if (dice < 88) {
        step_client();
      } else if (dice < 91) {
        disconnect();
      } else if (dice < 93) {
        invalidate(key_of(below(pages)));
      } else {
        now_ += 700ms * below(8);
        store_.sweep(now_);
      }
      expect_one_joinable_flight_per_variant();
    }
    settle();
  }

  size_t shared_answers() const { return shared_answers_; }

 private:
  static constexpr size_t pages = 4;
  static std::string key_of(size_t page) { return concat("http://site.test/", page); }
  size_t below(size_t limit) { return random_.bits() % limit; }

  void arrive() {
    Lines lines{concat("Accept-Language: l", below(3))};
    if (below(4) == 0) lines.push_back(concat("Cookie: user=", below(3)));
    look(clients_.emplace_back(routes_, concat('/', below(pages)), lines));
  }

  void look(Client& client) {
    const policy::Request& request = client.sample.request;
    client.reader.reset();
    if (!client.hint.came_after) client.invalidations = invalidations_[request.key];
    cache::Lookup lookup = cache::look_up(store_, request, client.hint, now_, random_);
    if (lookup.fill) {
      EXPECT_FALSE(lookup.fill->flight().background && lookup.fill->flight().head.fields.has("Cookie"));
      flights_.push_back(lookup.fill->shared_flight());
      fetches_.push_back({std::move(*lookup.fill), client.invalidations, {}});
    }
    if (lookup.action == Action::wait) return follow(client, std::move(*lookup.reader));
    if (lookup.action == Action::serve)
      expect_may_have(client, lookup.entry->answer(), lookup.entry->body().text(), true);
    if (lookup.action == Action::pass) return fetch_alone(client, store_.purges().head());
    ++client.endings;
  }

  void follow(Client& client, cache::Reader reader) {
    client.reader.emplace(std::move(reader)).on_change(threads_.at(below(2)), [&client] {
      client.woken = true;
    });
    client.woken = true;
  }

  void fetch_alone(Client& client, uint64_t removals) {
    cache::Arrival arrival = render(client.sample.request, invalidations_[client.sample.request.key]);
    cache::Lookup learned = cache::learn_from_pass(store_, client.sample.request, removals, arrival, random_);
    if (!learned.fill) {
      ++client.endings;
      return;
    }
    follow(client, std::move(*learned.reader));
    flights_.push_back(learned.fill->shared_flight());
    EXPECT_THAT(learned.fill->step(), testing::AnyOf(Step::storing, Step::relaying));
    fetches_.push_back({std::move(*learned.fill), client.invalidations, rendered_.back().body});
  }

  cache::Arrival render(const policy::Request& sent, size_t invalidations) {
    const std::array<const char*, 8> kinds{"X: plain",
                                           "X: plain",
                                           "X: plain",
                                           "Cache-Control: public",
                                           "Cache-Control: public",
                                           "Cache-Control: no-cache",
                                           "Cache-Control: private",
                                           "Set-Cookie: id=1"};
    const size_t kind = below(kinds.size());
    const bool is_public = kind == 3 || kind == 4;
    const int status = below(8) == 0 ? 500 : 200;
    const bool varies = sent.key == key_of(0) || (sent.key == key_of(1) && below(2) == 0);
    Lines lines{"Surrogate-Key: " + sent.key, kinds.at(kind), concat("ETag: \"", rendered_.size(), '"')};
    if (varies) lines.emplace_back("Vary: Accept-Language");
    const std::string body =
        concat(rendered_.size(), ':', patterned(below(6) == 0 ? below(60'000) : below(900)));
    rendered_.push_back(
        {sent.key,
         varies ? std::optional(std::string(sent.head->fields.value("Accept-Language"))) : std::nullopt,
         status == 200 && kind < 6 && (is_public || !sent.head->fields.has("Cookie")), is_public,
         invalidations, body});
    return {answer_of(status, lines), below(2) == 0 ? std::optional(body.size()) : std::nullopt, now_ - 1s,
            now_, new_year};
  }

  void step_fetch() {
    if (fetches_.empty()) return;
    const auto fetch = std::next(fetches_.begin(), static_cast<ptrdiff_t>(below(fetches_.size())));
    if (!advance(*fetch)) fetches_.erase(fetch);
  }

  // False once the fetch is over.
  bool advance(OriginFetch& fetch) {
    cache::Fill& fill = fetch.fill;
    if (below(15) == 0) {
      if (below(3) != 0) fill.fail(502, now_, random_);
      return false;
    }
    if (!fetch.unsent) {
      if (fill.step() == Step::awaiting_turn) return true;
      fill.queue();
      fill.begin();
      fetch.invalidations = invalidations_[fill.flight().request.key];
      const bool confirms = fill.origin_request().fields.has("If-None-Match") && below(2) == 0;
      cache::Arrival arrival = confirms ? cache::Arrival{answer_of(304, {}), {}, now_, now_, new_year}
                                        : render(fill.flight().request, fetch.invalidations);
      fetch.unsent = rendered_.back().body;
      fill.take_head(arrival, random_);
      return !has_ended(fill.step());
    }
    if (fill.pace() != cache::Broadcast::Pace::go) return fill.pace() != cache::Broadcast::Pace::abandoned;
    const std::string piece = fetch.unsent->substr(0, 1 + below(30'000));
    fetch.unsent->erase(0, piece.size());
    fill.append(piece, fetch.unsent->empty(), now_, random_);
    return !fetch.unsent->empty();
  }

  Client* pick_client(bool only_woken) {
    std::vector<Client*> candidates;
    for (Client& client : clients_) {
      if (client.reader && (client.woken || !only_woken)) candidates.push_back(&client);
    }
    return candidates.empty() ? nullptr : candidates[below(candidates.size())];
  }

  static void end(Client& client) {
    ++client.endings;
    client.reader.reset();
  }

  void disconnect() {
    if (Client* client = pick_client(false)) end(*client);
  }

  void step_client() {
    if (!posted_.empty()) {
      posted_.front()();
      posted_.pop_front();
    }
    Client* client = pick_client(true);
    if (client == nullptr) return;
    client->woken = false;
    const cache::Progress progress = client->reader->progress();
    if (awaits_head(progress.step)) return;
    if (client->hint.learn_from(progress, client->sample.request)) return look(*client);
    if (!progress.opening) return end(*client);
    cache::Broadcast::Piece piece;
    do {
      piece = client->reader->read();
      if (piece.bytes.size > 0) client->received += text_of(piece.bytes);
    } while (piece.state == PieceState::more);
    if (piece.state == PieceState::wait) return;
    expect_may_have(*client, progress.opening->answer, client->received, piece.state == PieceState::last);
    end(*client);
  }

  static std::string text_of(const http::Bytes& bytes) {
    if (!bytes.in_file()) return {bytes.data, bytes.size};
    std::string text(bytes.size, '\0');
    EXPECT_EQ(pread(bytes.file, text.data(), text.size(), static_cast<off_t>(bytes.file_offset)),
              static_cast<ssize_t>(text.size()));
    return text;
  }

  void expect_may_have(const Client& client, const cache::Answer& answer, const std::string& body,
                       bool whole) {
    const std::string etag(http::ResponseHead::from_wire(answer.head).fields.value("ETag"));
    const Rendered& source = rendered_.at(std::stoul(etag.substr(1)));
    const http::Fields& asked = client.sample.head.fields;
    EXPECT_TRUE(source.shareable) << "a private answer was shared";
    EXPECT_TRUE(source.is_public || !asked.has("Cookie")) << "a user got a stranger's page";
    EXPECT_EQ(source.key, client.sample.request.key);
    EXPECT_TRUE(!source.language || source.language == asked.value("Accept-Language")) << "the wrong variant";
    EXPECT_GE(source.invalidations, client.invalidations) << "an answer from before an invalidation";
    EXPECT_TRUE(whole ? body == source.body : source.body.starts_with(body)) << "the wrong bytes";
    ++shared_answers_;
  }

  void invalidate(const std::string& key) {
    using Scope = cache::Purge::Scope;
    purge_at_once(store_, {std::array{Scope::url, Scope::prefix, Scope::tag}.at(below(3)), key}, now_);
    ++invalidations_[key];
  }

  void expect_one_joinable_flight_per_variant() {
    std::erase_if(flights_, [](const auto& flight) { return flight.expired(); });
    std::set<std::string> seen;
    for (const auto& known : flights_) {
      const cache::FlightPtr flight = known.lock();
      const cache::Store::PageLock locked(store_, flight->request.key);
      if (!flight->is_joinable() || locked.page() == nullptr || !locked.page()->holds(*flight)) continue;
      EXPECT_TRUE(
          seen.insert(concat(flight->request.key, ' ', flight->variant.vary, ' ', flight->variant.values))
              .second);
    }
  }

  void settle() {
    for (int i = 0; i < 100'000 && (!fetches_.empty() || !posted_.empty() || pick_client(true) != nullptr);
         ++i) {
      step_fetch();
      step_client();
    }
    for (const Client& client : clients_) EXPECT_EQ(client.endings, 1);
    EXPECT_EQ(store_.totals().flights, 0U);
    flights_.clear();
    purge_at_once(store_, {}, now_);
    EXPECT_EQ(store_.totals().entries, 0U);
    for (int shard = 0; shard < 256; ++shard) store_.sweep(now_ + 2min);
    EXPECT_EQ(store_.memory().used(), 0U);
  }

  const policy::Routes routes_ = routes_of("ttl: 5s, stale_if_error: 10s",
                                           "routes: [{path: /1, stale_while_revalidate: 5s}, {path: /2, "
                                           "on_busy: fetch}, {path: /3, on_busy: reject}]");
  cache::Store store_{{120'000, 45'000, 4, 8}};
  Random random_;
  Time now_;
  std::map<std::string, size_t> invalidations_;
  std::vector<Rendered> rendered_;
  std::vector<std::weak_ptr<cache::Flight>> flights_;
  std::list<std::function<void()>> posted_;
  const cache::Post post_ = [this](std::function<void()> work) { posted_.push_back(std::move(work)); };
  const std::array<cache::Post, 2> threads_{post_, post_};
  std::list<Client> clients_;
  std::list<OriginFetch> fetches_;
  size_t shared_answers_ = 0;
};

}  // namespace

TEST(Interleavings, TheCacheKeepsItsPromisesInAnyOrderOfEvents) {
  size_t shared_answers = 0;
  for (uint64_t seed = 1; seed <= 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(concat("seed ", seed));
    World world(seed);
    world.run(600);
    shared_answers += world.shared_answers();
  }
  EXPECT_GT(shared_answers, 3000U) << "the runs must exercise sharing";
}

}  // namespace herdless::test
