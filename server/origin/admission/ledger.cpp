#include "origin/admission/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "http/text/hash.hpp"

namespace herdless::origin {
namespace {

// Each table keeps this many accounts, besides those of the requests that are queued or running. Those
// with the least use are forgotten first.
constexpr size_t max_idle_accounts = 2048;
// Crawlers put their name at the end of a browser's User-Agent, which makes it about 200 bytes long.
constexpr size_t longest_agent_name = 256;
constexpr size_t requests_to_be_known = 3;
constexpr double report_memory_seconds = 60 / M_LN2;

// One client is less likely to need much than a whole family is.
constexpr double client_weight = 4;
constexpr double section_weight = 1;
constexpr double family_weight = 0.4;
constexpr double agent_weight = 0.1;
// Anyone may load a page or two, and an office behind one address may use a part of its route.
constexpr double free_renders = 2;
constexpr double free_share = 1.0 / 3;
// Without this, the commonest browser would lose to a crawler that rotates its user agents.
constexpr double free_share_of_an_agent = 1.0 / 8;
// A crawler on a hundred addresses is seldom served at any of them, but it keeps each one's requests waiting.
// The unit is slots, since in renders a flood of quick answers would make this weight vanish.
constexpr double weight_of_waiting = 0.05;
constexpr size_t most_counted_waiting = 16;

constexpr size_t least_backlog_of_a_client = 6;  // A browser asks for this many at once.

size_t hash_with(size_t seed, std::string_view text) {
  return seed * 0x9e3779b97f4a7c15 + http::keyed_hash(text);
}

}  // namespace

Duration Ledger::Account::hold(Time now) const {
  if (running_ == 0) return mean_hold_;
  return std::max(mean_hold_, now - opened_at_ - starts_ / static_cast<int64_t>(running_));
}

Ledger::Accounts Ledger::enqueue(const SlotRequest& request, Time now) {
  const size_t route = hash_with(0, request.route);
  const std::string_view path = request.family;
  const size_t section = hash_with(route, path.substr(0, path.find_first_of("/?", 1)));
  // A shared page and the same page for a signed-in visitor may take very different times.
  const size_t family = hash_with(route + (request.lane == Lane::fill ? 1 : 0), request.family);
  Accounts accounts{&open(clients_, hash_with(0, request.client), now), &open(agents_, request.agent, now),
                    &open(sections_, section, now), &open(families_, family, now),
                    &open(routes_, route, now)};
  if (accounts.client->queued_ < least_backlog_of_a_client)
    accounts.section_without_backlog = &open(sections_without_backlog_, section, now);
  if (accounts.section->requests_++ < requests_to_be_known) accounts.new_sections = &new_sections_;
  if (accounts.agent->requests_++ < requests_to_be_known) accounts.new_agents = &new_agents_;
  if (accounts.client->name_.empty()) accounts.client->name_ = request.client;
  if (accounts.agent->name_.empty()) accounts.agent->name_ = request.agent_name.substr(0, longest_agent_name);
  if (accounts.family->name_.empty())
    accounts.family->name_ = request.family, accounts.family->route_ = request.route;
  accounts.for_each([](Account& account) { ++account.queued_; });
  return accounts;
}

Ledger::Account& Ledger::open(Table& table, size_t key, Time now) {
  if (const auto found = table.find(key); found != table.end()) return found->second;
  if (table.size() >= table.thin_out_at) thin_out(table, now);
  Account& account = table[key];
  account.updated_at_ = now;
  return account;
}

void Ledger::thin_out(Table& table, Time now) {
  std::vector<std::pair<double, size_t>> idle;
  for (auto& [key, account] : table) {
    update(account, now);
    if (account.running_ + account.queued_ == 0) idle.emplace_back(-account.seconds_, key);
  }
  const auto kept = idle.begin() + static_cast<ptrdiff_t>(std::min(idle.size(), max_idle_accounts / 2));
  std::nth_element(idle.begin(), kept, idle.end());
  for (auto light = kept; light != idle.end(); ++light) table.erase(light->second);
  table.thin_out_at = table.size() + std::max(max_idle_accounts / 2, table.size() / 4);
}

void Ledger::leave_queue(const Accounts& accounts, bool is_shed) {
  accounts.for_each([&](Account& account) {
    --account.queued_;
    account.shed_ += is_shed ? 1 : 0;
  });
}

void Ledger::start(const Accounts& accounts, Time now) {
  accounts.for_each([&](Account& account) {
    update(account, now);
    if (account.running_++ == 0) account.opened_at_ = now;
    account.starts_ += now - account.opened_at_;
  });
}

void Ledger::finish(const Accounts& accounts, Time started_at, Time now) {
  const Duration hold = std::max<Duration>(now - started_at, 0s);
  accounts.for_each([&](Account& account) {
    update(account, now);
    --account.running_;
    account.starts_ -= started_at - account.opened_at_;
    account.mean_hold_ +=
        (hold - account.mean_hold_) / static_cast<int64_t>(std::min<size_t>(++account.renders_, 8));
  });
  mean_hold_ += (std::max(to_seconds(hold), 1e-4) - mean_hold_) / 32;
}

// The average covers a short time. Otherwise a crawler that has just begun would have the origin to itself
// until it had used as much as the visitors had.
double Ledger::memory_seconds() const {
  return std::max(1.0, 10 * mean_hold_);
}

void Ledger::update(Account& account, Time now) const {
  // Requests on other threads may have read the clock earlier, and a moment changes next to nothing.
  if (now - account.updated_at_ < 1ms) return;
  const double passed = to_seconds(now - std::exchange(account.updated_at_, now));
  const auto running = static_cast<double>(account.running_);
  account.load_ = running + (account.load_ - running) * std::exp(-passed / memory_seconds());
  const double kept = std::exp(-passed / report_memory_seconds);
  account.seconds_ = account.seconds_ * kept + running * report_memory_seconds * (1 - kept);
  account.shed_ *= kept;
}

double Ledger::load(Account& account, Time now) const {
  update(account, now);
  // A running request counts for one more render, so that slots that come free together go to different
  // clients.
  return account.load_ + static_cast<double>(account.running_) * one_render();
}

// Newness fades with each further request, since a crawler uses each of its paths and user agents once.
double Ledger::newness(const Account& account) {
  return std::max(0.0, 1 - static_cast<double>(account.requests_ - 1) / requests_to_be_known);
}

bool Ledger::has_busy_client(const Accounts& accounts, Time now) const {
  return load(*accounts.client, now) > free_renders * one_render();
}

double Ledger::greed(const Accounts& accounts, Time now) {
  const double route = load(*accounts.route, now);
  const double allowed = std::max(free_renders * one_render(), free_share * route);
  const double agent = load(*accounts.agent, now) + newness(*accounts.agent) * load(new_agents_, now);
  const auto others_waiting =
      static_cast<double>(std::min(accounts.client->queued_ - 1, most_counted_waiting));
  // Clients with a backlog use whatever slots are spare, and that must not count against others in their
  // section.
  Account& section =
      accounts.section_without_backlog != nullptr ? *accounts.section_without_backlog : *accounts.section;
  return client_weight * std::max(0.0, load(*accounts.client, now) - allowed) +
         weight_of_waiting * others_waiting + section_weight * load(section, now) +
         family_weight * load(*accounts.family, now) +
         (section_weight + family_weight) * newness(*accounts.section) * load(new_sections_, now) +
         agent_weight * std::max(0.0, agent - free_share_of_an_agent * route);
}

double Ledger::backlog(const Accounts& accounts) {
  const auto queued = [](const Account* each) { return static_cast<double>(each ? each->queued_ : 0); };
  return client_weight * queued(accounts.client) + section_weight * queued(accounts.section) +
         family_weight * queued(accounts.family) + agent_weight * queued(accounts.agent) +
         (section_weight + family_weight) * newness(*accounts.section) * queued(accounts.new_sections);
}

std::vector<Ledger::Use> Ledger::greediest_families(size_t most, Time now) {
  std::vector<Use> uses = greediest(families_, most, now);
  update(new_sections_, now);
  if (uses.size() == most && new_sections_.seconds_ > uses.front().seconds) {
    uses.pop_back();
    uses.insert(uses.begin(),
                {"(one-off paths)", "", new_sections_.seconds_, new_sections_.shed_, new_sections_.running_,
                 new_sections_.queued_, share_of(new_sections_.seconds_, now)});
  }
  return uses;
}

double Ledger::share_of(double seconds, Time now) {
  double total = 0;
  for (auto& [key, route] : routes_) {
    update(route, now);
    total += route.seconds_;
  }
  return total > 0 ? std::min(seconds / total, 1.0) : 0;
}

std::vector<Ledger::Use> Ledger::greediest(Table& table, size_t most, Time now) {
  std::vector<const Account*> ranked;
  for (auto& [key, account] : table) {
    update(account, now);
    ranked.push_back(&account);
  }
  // This takes twice as many, since a family has one account for its fills and one for its passes.
  const auto end = ranked.begin() + static_cast<ptrdiff_t>(std::min(ranked.size(), 2 * most));
  std::partial_sort(ranked.begin(), end, ranked.end(), [](const Account* a, const Account* b) {
    return std::pair(a->seconds_, a->queued_) > std::pair(b->seconds_, b->queued_);
  });
  std::vector<Use> uses;
  for (const Account* account : std::span(ranked.begin(), end)) {
    const auto is_same = [&](const Use& use) {
      return use.name == account->name_ && use.route == account->route_;
    };
    auto use = std::ranges::find_if(uses, is_same);
    if (use == uses.end()) use = uses.insert(use, {account->name_, account->route_});
    use->seconds += account->seconds_;
    use->shed += account->shed_;
    use->running += account->running_;
    use->queued += account->queued_;
  }
  std::ranges::stable_sort(uses, std::greater(), &Use::seconds);
  uses.resize(std::min(uses.size(), most));
  for (Use& use : uses) use.share = share_of(use.seconds, now);
  return uses;
}

}  // namespace herdless::origin
