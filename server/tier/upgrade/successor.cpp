#include "tier/upgrade/successor.hpp"

namespace herdless::upgrade {
namespace {

constexpr Duration watch_interval = 2ms;
// The new process cannot stream a body from here, so it does not wait for a slow one.
constexpr Duration patience_with_body = 1s;
// An entry is stamped a little before it reaches the store.
constexpr Duration overlap = 1s;

bool is_being_rendered(const cache::Page* page) {
  return page != nullptr && (page->flight_count() > 0 || page->has_probe());
}

}  // namespace

std::string Successor::hand_over(int socket) {
  auto channel = std::make_shared<Channel>(socket, store_.memory().transit());
  const Message hello = channel->receive_first();
  if (hello.kind == Kind::gone) return "it did not start";
  if (hello.kind != Kind::hello || hello.text != protocol_version)
    return "it cannot take over from this release";
  start_following();
  channel->post(Kind::welcome, store_.purges().bookmark());
  {
    const std::lock_guard lock(mutex_);
    channel_ = channel;
    answer_.reset();
    is_watching_ = true;
  }
  connect(std::move(channel));
  post_owed_purges();
  watcher_ = std::jthread([this](const std::stop_token& asked) {
    for (; !asked.stop_requested(); std::this_thread::sleep_for(watch_interval)) send_new_renders();
  });
  began_ = net::now();
  if (send_pages(Time::min()) && send_pages(began_ - overlap)) {
    channel_->post(Kind::copied);
    std::unique_lock lock(mutex_);
    answered_.wait_for(lock, Channel::patience, [&] { return answer_.has_value(); });
    if (answer_ == Kind::serving) return "";
  }
  stop();
  return "it stopped before it served";
}

void Successor::leave() {
  if (!channel_) return;
  // The watcher misses pages that were stored without a flight from the start.
  send_pages(began_ - overlap);
  post_owed_purges();
  stop();
}

void Successor::stop() {
  watcher_ = {};
  {
    const std::lock_guard lock(mutex_);
    is_watching_ = false;
    rendering_.clear();
    channel_.reset();
  }
  disconnect();
}

bool Successor::send_pages(Time stored_from) {
  for (size_t shard = 0; shard < cache::Store::shard_count; ++shard) {
    std::vector<std::pair<std::string, cache::EntryPtr>> entries;
    std::vector<std::string> busy;
    store_.for_each_in_shard(shard, [&](const cache::Store::PageLock& locked) {
      const cache::Page& page = *locked.page();
      if (is_being_rendered(&page)) busy.emplace_back(page.key());
      for (size_t i = page.entries().size(); i-- > 0;) {
        if (page.entries()[i]->freshness.stored_at >= stored_from)
          entries.emplace_back(page.key(), page.entries()[i]);
      }
    });
    for (const std::string& key : busy) watch(key);
    for (const auto& [key, entry] : entries) {
      if (!send_entry(key, *entry)) return false;
    }
  }
  return true;
}

bool Successor::send_entry(std::string_view key, const cache::Entry& entry) {
  const Time now = net::now();
  channel_->post(Kind::entry, text_of(now) + ' ', cache::encode_record(key, entry, now));
  return channel_->wait_for_room();
}

std::unique_ptr<tier::Claim> Successor::claim(const tier::Caller&, cache::Fill& fill) {
  if (is_watching_) watch(fill.flight().request.key);
  return nullptr;
}

void Successor::watch(std::string_view key) {
  const std::lock_guard lock(mutex_);
  if (is_watching_ && rendering_.try_emplace(std::string(key)).second)
    channel_->post(Kind::rendering, std::string(key));
}

void Successor::send_new_renders() {
  std::unique_lock lock(mutex_);
  auto watched = rendering_;
  lock.unlock();
  for (auto& [key, watch] : watched) {
    bool goes_on = false;
    {
      const cache::Store::PageLock locked(store_, key);
      goes_on = is_being_rendered(locked.page());
      if (goes_on && (locked.page()->has_probe() || locked.page()->has_flight_without_head()))
        watch.head_awaited_at = net::now();
    }
    const uint64_t sent = watch.sent_serial;
    for (const cache::EntryPtr& entry : store_.entries_of(key)) {
      if (entry->serial > sent) send_entry(key, *entry);
      watch.sent_serial = std::max(watch.sent_serial, entry->serial);
    }
    const bool is_worth_a_wait = goes_on && net::now() < watch.head_awaited_at + patience_with_body;
    lock.lock();
    if (!is_worth_a_wait && std::exchange(watch.is_awaited, false)) channel_->post(Kind::rendered, key);
    rendering_[key] = watch;
    if (!goes_on) rendering_.erase(key);
    lock.unlock();
  }
}

void Successor::take(const Message& message) {
  if (message.kind != Kind::serving && message.kind != Kind::gone) return;
  const std::lock_guard lock(mutex_);
  answer_ = message.kind;
  answered_.notify_all();
}

}  // namespace herdless::upgrade
