#include "tier/upgrade/sibling.hpp"

#include "net/mailbox.hpp"

namespace herdless::upgrade {
namespace {

// The purge spares what was fetched after it, so it does no harm if the fleet delivers it as well.
std::string text_of_purge(const cache::PurgeLog::Item& item) {
  return concat(text_of(std::min(item.order.spare_from, item.at + 1us)), ' ', item.order.encode());
}

cache::Purge purge_from(std::string_view text) {
  const Time spare_from = take_time(text);
  cache::Purge order = cache::Purge::decode(text);
  order.spare_from = spare_from;
  return order;
}

}  // namespace

void Sibling::start_following() {
  const std::lock_guard lock(mutex_);
  follower_.emplace(store_.purges());
}

void Sibling::connect(std::shared_ptr<Channel> channel) {
  const std::lock_guard lock(mutex_);
  channel_ = std::move(channel);
  is_connected_ = true;
  post_purges();
  channel_->listen([this](const Message& message) { dispatch(message); });
}

void Sibling::disconnect() {
  std::unique_lock lock(mutex_);
  is_connected_ = false;
  follower_.reset();
  const std::shared_ptr<Channel> closing = std::move(channel_);
  // Closing waits for the channel's thread, which may need the lock.
  lock.unlock();
}

void Sibling::dispatch(const Message& message) {
  if (message.kind == Kind::purge) return take_purge(purge_from(message.text));
  if (message.kind == Kind::owed) return void(purger_.purge_each({purge_from(message.text)}, net::now()));
  take(message);
  const std::lock_guard lock(mutex_);
  if (message.kind == Kind::sync && channel_) channel_->post(Kind::synced);
  if (message.kind == Kind::synced && !syncs_.empty()) syncs_.front()(true), syncs_.pop_front();
  if (message.kind != Kind::gone) return;
  is_connected_ = false;
  follower_.reset();
  for (const auto& done : std::exchange(syncs_, {})) done(true);
}

void Sibling::follow_purges(bool) {
  if (!is_connected_) return;
  const std::lock_guard lock(mutex_);
  post_purges();
}

void Sibling::post_purges() {
  if (!is_connected_) return;
  for (const cache::PurgeLog::Item& item : follower_->take(false).items)
    channel_->post(Kind::purge, text_of_purge(item));
}

void Sibling::post_owed_purges() {
  const std::lock_guard lock(mutex_);
  if (!is_connected_) return;
  store_.purges().for_each_unsent(SIZE_MAX,
                                  [&](const auto& item) { channel_->post(Kind::owed, text_of_purge(item)); });
}

void Sibling::take_purge(const cache::Purge& order) {
  std::unique_lock lock(mutex_);
  post_purges();
  std::list<cache::Sweep> sweep;
  sweep.emplace_back(store_, order, net::now(), cache::PurgeLog::InFleet{0, random_.bits()});
  // The purge is not sent back. If one of ours came in between it is, since it may have replaced that one.
  if (follower_) follower_->skip(sweep.front().number());
  lock.unlock();
  purger_.finish_foreign(std::move(sweep));
}

Task<tier::Receipt> Sibling::confirm_purges(net::Loop& loop, uint64_t) {
  if (!is_connected_) co_return tier::Receipt();
  net::Mailbox<bool> synced(loop);
  {
    const std::lock_guard lock(mutex_);
    if (!is_connected_) co_return tier::Receipt();
    post_purges();
    syncs_.push_back(synced.sender());
    channel_->post(Kind::sync);
  }
  const bool has_them = co_await synced.receive(net::now() + 5s);
  co_return tier::Receipt{.delay = has_them ? "" : "the other process of an upgrade has not confirmed it yet",
                          .danger = {}};
}

}  // namespace herdless::upgrade
