#include "fleet/purge_log.hpp"

namespace herdless::fleet {
namespace {

constexpr std::string_view item_version = "1";
// Each of these looks at every page, so a node that has missed more of them purges everything once.
constexpr size_t max_scans = 100;

uint64_t take_number(std::string_view& text) {
  return http::parse_decimal(http::take_until(text, ' ')).value_or(UINT64_MAX);
}

// What cannot be read could have been anything, so it purges everything.
cache::Purge parse_order(std::string_view version, std::string_view text) {
  const uint64_t scope = take_number(text);
  const bool soft = take_number(text) == 1;
  if (version != item_version || scope > static_cast<uint64_t>(cache::Purge::Scope::all)) return {};
  return {static_cast<cache::Purge::Scope>(scope), std::string(text), soft};
}

}  // namespace

PurgeLog::Position PurgeLog::position() const {
  const std::lock_guard lock(mutex_);
  return position_;
}

std::string PurgeLog::stamp() const {
  const Position at = position();
  return concat(at.epoch, ' ', at.number);
}

bool PurgeLog::vouches_for(std::string_view stamp, std::string_view key, std::string_view tags) const {
  const std::lock_guard lock(mutex_);
  if (http::take_until(stamp, ' ') != position_.epoch) return false;
  const uint64_t since =
      position_.number - std::min(http::parse_decimal(stamp).value_or(0), position_.number);
  const auto covers = [&](const Item& item) { return item.order.covers(key, tags); };
  return since <= recent_.size() &&
         std::none_of(recent_.end() - static_cast<ptrdiff_t>(since), recent_.end(), covers) &&
         std::none_of(pending_.begin(), pending_.end(), covers);
}

void PurgeLog::add_own(const std::string& id, const cache::Purge& order) {
  const std::lock_guard lock(mutex_);
  if (pending_.size() < capacity) return void(pending_.push_back({id, order, true}));
  pending_ = {{id, {}, true}};
}

bool PurgeLog::is_pending(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return std::any_of(pending_.begin(), pending_.end(), [&](const Item& item) { return item.id == id; });
}

std::vector<std::string> PurgeLog::take_unsent(bool all) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> texts;
  for (Item& item : pending_) {
    if (std::exchange(item.sent, true) && !all) continue;
    texts.push_back(concat(item_version, ' ', item.id, ' ', static_cast<int>(item.order.scope),
                           item.order.soft ? " 1 " : " 0 ", item.order.text));
  }
  return texts;
}

// Redis has lost the log, perhaps before every node had read it, so each node sends its own purges again.
void PurgeLog::start_epoch(const std::string& epoch) {
  applied_before_.clear();
  for (Item& item : std::exchange(recent_, {})) {
    applied_before_.insert(item.id);
    if (item.is_own) pending_.push_back({item.id, std::move(item.order), true});
  }
  position_ = {epoch, 0};
}

std::vector<cache::Purge> PurgeLog::take(const Position& last, const std::vector<std::string_view>& items,
                                         int64_t server_ms, Time now) {
  const std::lock_guard lock(mutex_);
  if (last.epoch != position_.epoch) start_epoch(last.epoch);
  std::vector<cache::Purge> orders;
  if (last.number <= position_.number) return orders;
  const uint64_t missed = last.number - position_.number;
  if (missed > items.size()) {
    recent_.clear();
    orders.emplace_back();
  }
  for (size_t i = items.size() - std::min<size_t>(missed, items.size()); i < items.size(); ++i) {
    std::string_view text = items[i];
    const auto made_at = static_cast<int64_t>(std::min(take_number(text), static_cast<uint64_t>(server_ms)));
    const std::string_view version = http::take_until(text, ' ');
    Item item{std::string(http::take_until(text, ' ')), {}};
    item.order = parse_order(version, text);
    // A purge that is heard of late spares what was rendered well after it.
    if (server_ms - made_at > 1000)
      item.order.spare_from = now - std::chrono::milliseconds(server_ms - made_at) + 1s;
    if (missed > items.size() && i == 0) orders.front().spare_from = item.order.spare_from;
    item.is_own = std::erase_if(pending_, [&](const Item& own) { return own.id == item.id; }) > 0;
    // One that was sent again while it was on its way is in the log twice, close together.
    const bool is_repeat =
        std::any_of(recent_.end() - std::min<ptrdiff_t>(std::ssize(recent_), 64), recent_.end(),
                    [&](const Item& earlier) { return earlier.id == item.id; });
    if (!item.is_own && !is_repeat && !applied_before_.contains(item.id)) orders.push_back(item.order);
    recent_.push_back(std::move(item));
    if (recent_.size() > capacity) recent_.pop_front();
  }
  position_.number = last.number;
  const auto is_scan = [](const cache::Purge& order) { return order.scope != cache::Purge::Scope::url; };
  if (static_cast<size_t>(std::count_if(orders.begin(), orders.end(), is_scan)) <= max_scans) return orders;
  return {{cache::Purge::Scope::all, "", false, orders.back().spare_from}};
}

}  // namespace herdless::fleet
