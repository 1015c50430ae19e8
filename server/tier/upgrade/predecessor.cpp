#include "tier/upgrade/predecessor.hpp"

#include "policy/request/key.hpp"

namespace herdless::upgrade {

class Predecessor::Claim final : public tier::Claim {
 public:
  Claim(Predecessor& old, const tier::Caller& caller, cache::Fill& fill)
      : old_(old), caller_(caller), fill_(fill) {}

  Task<> look_up() override {
    const cache::Flight& flight = fill_.flight();
    const policy::Request& request = flight.request;
    net::Event rendered(caller_.loop);
    const bool is_purged = old_.store_.purges().since(0, {request.key}) == cache::Overtaken::hard;
    if (!is_purged && old_.call_when_rendered(request.key, rendered.notifier()))
      co_await rendered.wait(net::now() + request.route->wait_timeout);
    fill_.count_purges_from_now();
    const Time now = caller_.now();
    for (const cache::EntryPtr& entry : old_.store_.entries_of(request.key)) {
      const bool is_new =
          !flight.previous || entry->freshness.stored_at > flight.previous->freshness.stored_at;
      const cache::Answer answer = entry->answer();
      if (!is_new || !entry->freshness.is_fresh(now) || !answer.matches(request) ||
          !answer.may_go_to(request))
        continue;
      const std::string body = entry->body().text();
      const cache::Record record{request.key, answer, body, entry->freshness, {}, {}};
      co_return fill_.take_record(record, cache::Opening::Source::other_node, cache::Overtaken::no, now);
    }
  }

 private:
  Predecessor& old_;
  tier::Caller caller_;
  cache::Fill& fill_;
};

Predecessor::Predecessor(int socket, cache::Store& store, cache::Purger& purger,
                         std::shared_ptr<const policy::Routes> routes)
    : Sibling(store, purger),
      channel_(std::make_shared<Channel>(socket, store.memory().transit())),
      routes_(std::move(routes)) {
  channel_->post(Kind::hello, std::string(protocol_version));
  const Message welcome = channel_->receive_first();
  if (welcome.kind != Kind::welcome) throw std::runtime_error("the old process hands nothing over");
  store.purges().set_bookmark(welcome.text);
}

void Predecessor::take_pages(std::function<void()> released) {
  on_released_ = std::move(released);
  start_following();
  connect(channel_);
  std::unique_lock lock(mutex_);
  copied_.wait(lock, [&] { return has_pages_; });
}

void Predecessor::leave() {
  is_leaving_ = true;
  channel_.reset();
  disconnect();
}

std::unique_ptr<tier::Claim> Predecessor::claim(const tier::Caller& caller, cache::Fill& fill) {
  if (has_gone_ || fill.flight().must_render) return nullptr;
  return std::make_unique<Claim>(*this, caller, fill);
}

bool Predecessor::call_when_rendered(const std::string& key, std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  const auto found = rendering_.find(key);
  if (found != rendering_.end()) found->second.push_back(std::move(wake));
  return found != rendering_.end();
}

void Predecessor::take(const Message& message) {
  if (message.kind == Kind::entry) return take_entry(message.text);
  const bool is_gone = message.kind == Kind::gone;
  if (is_gone) has_gone_ = true, routes_.reset();
  if (message.kind == Kind::released || (is_gone && !is_leaving_)) on_released_();
  const std::lock_guard lock(mutex_);
  if (message.kind == Kind::rendering) rendering_.try_emplace(message.text);
  if (is_gone || message.kind == Kind::rendered) {
    auto [page, end] =
        is_gone ? std::pair(rendering_.begin(), rendering_.end()) : rendering_.equal_range(message.text);
    for (; page != end; page = rendering_.erase(page)) {
      for (const auto& wake : page->second) wake();
    }
  }
  has_pages_ |= is_gone || message.kind == Kind::copied;
  copied_.notify_all();
}

void Predecessor::take_entry(std::string_view text) {
  const Time written_at = take_time(text);
  std::optional<cache::Record> record = cache::decode_record(text, written_at);
  if (!record) return;
  const policy::Route& route = policy::route_of_key(*routes_, record->key);
  if (route.rules != record->answer.rules || record->body.size() > store_.settings().max_object) return;
  cache::EntryPtr entry = record->into_entry(store_.memory(), route);
  const cache::Answer answer = record->answer;
  const Time began = entry->freshness.fetch_began();
  {
    cache::Store::PageLock locked(store_, record->key);
    cache::Page& page = locked.edit();
    // The log began with this process, so it has every purge that the old process may not have applied.
    const auto came_later = [&](const cache::PurgeLog::Item& item) { return began < item.at; };
    const auto times = store_.purges()
                           .effect_on(answer.traits(record->key), 0, began, came_later)
                           .applied_to(entry->freshness);
    if (!times) return;
    if (*times != entry->freshness) entry = entry->renewed(entry->answer(), *times);
    const auto is_as_new = [&](const cache::EntryPtr& own) {
      return own->answer().has_variant_of(answer) && own->freshness.fetch_began() + 1ms >= began;
    };
    if (std::ranges::none_of(page.entries(), is_as_new))
      page.put_entry(std::move(entry), store_.settings().max_variants);
  }
  // A full cache may not quite fit. The rest is evicted later, since the disk cannot take a page until the
  // old process has released it.
  const size_t limit = store_.memory().limit();
  if (store_.memory().used() > limit + cache::part::promotion_overshoot(limit)) store_.evict();
}

}  // namespace herdless::upgrade
