#include "cache/purge/log.hpp"

#include "policy/request/key.hpp"

namespace herdless::cache {
namespace {

using Scope = Purge::Scope;

// A node remembers as many purges as the fleet's log does, and may exceed its size by so much for that.
constexpr size_t purges_kept_in_a_fleet = 50'000;
constexpr size_t extra_bytes_in_a_fleet = size_t{10} << 20U;
constexpr size_t extra_bytes_in_the_backlog = size_t{6} << 20U;
// One endless download must not stop all purges.
constexpr Duration longest_pin = 1min;
// The disk writes the bookmark at each commit, so only the last one has all the unsent purges.
constexpr size_t unsent_in_each_bookmark = 256;
constexpr size_t name_start = 2;

void assign_name(std::string& name, Scope scope, bool soft, std::string_view normal) {
  name.clear();
  append(name, static_cast<int>(scope), soft ? 's' : 'h', normal);
}

std::string name_of(const Purge& order) {
  std::string name;
  assign_name(name, order.scope, order.soft, normal_text(order.scope, order.text));
  return name;
}

// This includes the item's nodes in the maps, its tally, and its text in both forms.
size_t bytes_of(std::string_view name) {
  return sizeof(PurgeLog::Item) + 300 + 2 * name.size();
}

}  // namespace

PurgeLog::Follower::Follower(PurgeLog& log) : log_(log) {
  const std::lock_guard lock(log_.mutex_);
  position_ = log_.followers_.insert(log_.head_);
}

PurgeLog::Follower::~Follower() {
  const std::lock_guard lock(log_.mutex_);
  log_.followers_.erase(position_);
  if (log_.is_full_) log_.shrink();
}

PurgeLog::Tail PurgeLog::Follower::take(bool with_bookmark) {
  const std::lock_guard lock(log_.mutex_);
  Tail tail{{}, log_.head_, log_.bookmark_};
  for (auto each = log_.by_number_.upper_bound(*position_); each != log_.by_number_.end(); ++each) {
    if (each->second->second.order.spare_from != Purge::spare_all) tail.items.push_back(each->second->second);
  }
  const size_t most_unsent = log_.fleet_ == Fleet::left ? SIZE_MAX : unsent_in_each_bookmark;
  log_.visit_unsent(with_bookmark ? most_unsent : 0, [&](const Item& item) {
    const std::string encoded = item.order.encode();
    append(tail.bookmark, '\n', encoded.size(), ' ', encoded);
  });
  log_.advance(position_, tail.through);
  return tail;
}

void PurgeLog::Follower::skip(uint64_t number) {
  const std::lock_guard lock(log_.mutex_);
  if (number == *position_ + 1) log_.advance(position_, number);
}

void PurgeLog::advance(std::multiset<uint64_t>::iterator& follower, uint64_t number) {
  followers_.erase(std::exchange(follower, followers_.insert(number)));
  if (is_full_) shrink();
}

PurgeLog::Pin::~Pin() {
  if (--count_ > 0 || !log_.is_full_) return;
  const std::lock_guard lock(log_.mutex_);
  log_.shrink();
}

bool PurgeLog::has_room(Time now, const std::function<void()>& notify) {
  if (!is_full_) return true;
  const std::lock_guard lock(mutex_);
  now_ = now;
  shrink();
  if (is_full_ && notify) waiters_.push_back(notify);
  return !is_full_;
}

uint64_t PurgeLog::add(Purge order, Time now, std::shared_ptr<Tally> tally,
                       std::optional<InFleet> from_fleet) {
  const std::string prepared = order.scope == Scope::pattern ? Pattern::prepare(order.text) : "";
  const std::lock_guard lock(mutex_);
  now_ = now;
  const uint64_t number = insert(std::move(order), std::move(tally), from_fleet);
  if (number == 0) return 0;
  if (!prepared.empty()) item_bytes_ += patterns_.emplace(number, prepared).first->second.bytes();
  unswept_.insert(number);
  // These are written in this order, so that whoever sees the new head also sees that it is unswept.
  newest_unswept_ = number;
  head_ = number;
  shrink();
  return number;
}

uint64_t PurgeLog::insert(Purge order, std::shared_ptr<Tally> tally, std::optional<InFleet> from_fleet) {
  const auto [found, is_new] = items_.try_emplace(name_of(order));
  Item& item = found->second;
  if (from_fleet) {
    const bool is_repeat = !is_new && from_fleet->id == item.in_fleet.id;
    item.in_fleet = {std::max(item.in_fleet.place, from_fleet->place), from_fleet->id};
    if (is_repeat) return 0;
  }
  const uint64_t number = head_ + 1;
  if (is_new) {
    item_bytes_ += bytes_of(found->first);
    if (order.scope == Scope::prefix) prefix_lengths_.insert(found->first.size() - name_start);
    has_confined_tags_ |= order.scope == Scope::tag && order.text.find(' ') != std::string::npos;
    by_number_.emplace_hint(by_number_.end(), number, &*found);
  } else {
    if (const auto pattern = patterns_.extract(item.number)) item_bytes_ -= pattern.mapped().bytes();
    auto node = by_number_.extract(item.number);
    node.key() = number;
    by_number_.insert(by_number_.end(), std::move(node));
    // The new purge must also cover what the earlier one did.
    order.spare_from = std::max(order.spare_from, std::min(item.order.spare_from, item.at + Duration(1)));
  }
  item.order = std::move(order);
  item.number = number;
  item.at = now_;
  item.tally = std::move(tally);
  if (const auto owed = backlog_.size() > 0 ? backlog_.find(http::keyed_hash(found->first)) : std::nullopt) {
    backlog_.erase(owed->hash);
    item.own_number = owed->own_number;
    item.own_at = owed->own_at;
    set_unsent(item, 1);
  }
  if (!from_fleet && fleet_ != Fleet::none) {
    item.own_number = number;
    item.own_at = now_;
    if (item.first_unsent == 0) set_unsent(item, number);
  }
  return number;
}

void PurgeLog::swept(uint64_t number) {
  const std::lock_guard lock(mutex_);
  unswept_.erase(number);
  newest_unswept_ = unswept_.empty() ? 0 : *unswept_.rbegin();
  swept_through_ = unswept_.empty() ? head_.load() : *unswept_.begin() - 1;
  if (const auto item = by_number_.find(number); item != by_number_.end()) item->second->second.tally.reset();
  if (is_full_) shrink();
}

// Whole purges get a quarter of the size, or half while someone is behind. The archives get the rest.
void PurgeLog::shrink() {
  const size_t quarter = max_bytes_ / 4;
  bool must_wait = false;
  while (item_bytes_ > quarter) {
    const Item& oldest = by_number_.begin()->second->second;
    const bool is_unread = !followers_.empty() && oldest.number > *followers_.begin() &&
                           oldest.order.spare_from != Purge::spare_all;
    const bool is_unswept = !unswept_.empty() && oldest.number >= *unswept_.begin();
    // While Redis is away, an unsent purge moves to the backlog before anybody has to wait for it.
    const size_t room_for_unsent = (fleet_ == Fleet::reachable ? 4 : 2) * quarter;
    if (is_unread || is_unswept || (oldest.first_unsent != 0 && item_bytes_ <= room_for_unsent)) {
      must_wait = item_bytes_ > 2 * quarter;
      break;
    }
    archive_oldest();
  }
  size_t archived = 0;
  size_t archive_bytes = 0;
  for (const PurgeArchive& each : archives_) archived += each.size(), archive_bytes += each.bytes();
  for (; archives_.size() > 1 && archive_bytes > 3 * quarter; archives_.pop_front()) {
    const PurgeArchive& oldest = archives_.front();
    archived -= oldest.size();
    if (fleet_ != Fleet::none && archived < purges_kept_in_a_fleet &&
        item_bytes_ + backlog_.bytes() + archive_bytes < max_bytes_ + extra_bytes_in_a_fleet)
      break;
    if (is_pinned(oldest)) {
      must_wait = true;
      break;
    }
    archive_bytes -= oldest.bytes();
    dropped_.number = std::max(dropped_.number, oldest.last().number);
    dropped_.in_fleet.place = std::max(dropped_.in_fleet.place, oldest.last().fleet_place);
    dropped_.at = oldest.last_at();
    if (oldest.last_at() >= backlog_began_) dropped_.first_unsent = 1;
  }
  if (backlog_.size() == 0) dropped_.first_unsent = 0;
  bytes_.store(item_bytes_ + backlog_.bytes() + archive_bytes, std::memory_order_relaxed);
  if (is_full_ != must_wait) is_full_ = must_wait;
  for (; !must_wait && !waiters_.empty(); waiters_.pop_front()) waiters_.front()();
}

void PurgeLog::archive_oldest() {
  auto& [name, item] = *by_number_.begin()->second;
  const uint64_t hash = http::keyed_hash(name);
  const bool is_lost =
      item.first_unsent != 0 && (backlog_.size() >= purges_kept_in_a_fleet ||
                                 backlog_.bytes() > max_bytes_ / 4 + extra_bytes_in_the_backlog);
  if (backlog_.size() == 0) backlog_began_ = item.at;
  if (item.first_unsent != 0 && !is_lost)
    backlog_.add({hash, item.own_number, item.own_at}, item.order.encode());
  set_unsent(item, 0);
  if (archives_.empty() || archives_.back().is_full()) {
    archives_.emplace_back(max_bytes_ / 8);
    is_pinned(archives_.front());
  }
  const PurgeArchive::Position position{item.order.spare_from == Purge::spare_all ? 0 : item.number,
                                        item.in_fleet.place};
  if (auto pattern = patterns_.extract(item.number)) {
    item_bytes_ -= pattern.mapped().bytes();
    archives_.back().add_pattern({hash, position, item.order.soft}, pattern.mapped().prepared(), item.at);
  } else {
    archives_.back().add(hash, position, item.at);
  }
  item_bytes_ -= bytes_of(name);
  items_.erase(items_.find(name));
  by_number_.erase(by_number_.begin());
  // The other nodes will never learn what this purge was, so they must refresh all their pages.
  if (!is_lost) return;
  head_ = insert({Scope::all, "", true, Purge::spare_all}, nullptr, std::nullopt);
  has_overflowed_ = true;
}

bool PurgeLog::is_pinned(const PurgeArchive& archive) {
  // After two changes of sides, every pin that was made before the first is gone.
  for (int i = 0; i < 2 && pins_[1 - pin_side_] == 0; ++i) {
    unpinned_through_ = std::exchange(sides_changed_at_, head_.load());
    pin_side_ = 1 - pin_side_;
  }
  return archive.last().number > unpinned_through_ && now_ < archive.last_at() + longest_pin;
}

PurgeEffect PurgeLog::find_effect(const Traits& page, PurgeArchive::Position after,
                                  const Filter& counts) const {
  const std::string_view key = page.key;
  const std::string normal_key = normal_text(Scope::url, key);
  const std::string normal_tags = normal_text(Scope::tag, page.tags);
  const auto first_archive = std::ranges::find_if(archives_, [&](const PurgeArchive& each) {
    return each.last().number >= after.number && each.last().fleet_place >= after.fleet_place;
  });
  PurgeEffect effect;
  const auto meet = [&](const Item& item) {
    if (effect.strength == Overtaken::hard || item.number <= after.number || !counts(item)) return;
    effect = {item.order.soft ? Overtaken::softly : Overtaken::hard, std::min(effect.at, item.at)};
  };
  std::string name;
  const bool has_patterns = !patterns_.empty() || first_archive != archives_.end();
  const std::string spellings =
      has_patterns ? http::lowercase(key == normal_key ? key : concat(key, ' ', normal_key)) : "";
  for (const bool soft : {false, true}) {
    const auto meet_archived = [&](const PurgeArchive& archive, uint64_t hash,
                                   PurgeArchive::Position position) {
      const Time spare_from = position.number == 0 ? Purge::spare_all : Time::max();
      meet({.order = {Scope::all, "", soft, spare_from},
            .number = std::max<uint64_t>(position.number, 1),
            .at = archive.last_at(),
            .in_fleet = {position.fleet_place, 0},
            .first_unsent = backlog_.find(hash) ? 1U : 0U});
    };
    const auto look_for = [&](Scope scope, std::string_view text) {
      assign_name(name, scope, soft, text);
      if (const auto found = items_.find(name); found != items_.end()) meet(found->second);
      const uint64_t hash = first_archive != archives_.end() ? http::keyed_hash(name) : 0;
      for (auto archive = first_archive; archive != archives_.end(); ++archive) {
        if (const auto position = archive->find(hash)) meet_archived(*archive, hash, *position);
      }
    };
    look_for(Scope::url, normal_key);
    for (std::string_view rest = normal_tags; !rest.empty();) {
      const std::string_view tag = http::take_until(rest, ' ');
      look_for(Scope::tag, tag);
      if (has_confined_tags_)
        look_for(Scope::tag, concat(tag, ' ', http::host_of(policy::authority_in(key))));
    }
    for (const size_t length : prefix_lengths_) {
      if (length <= normal_key.size())
        look_for(Scope::prefix, std::string_view(normal_key).substr(0, length));
      if (length <= key.size() && key != normal_key) look_for(Scope::prefix, key.substr(0, length));
    }
    look_for(Scope::all, "");
    const auto is_wanted = [&](bool is_soft) {
      return is_soft == soft && effect.strength != Overtaken::hard;
    };
    for (auto each = patterns_.upper_bound(after.number); each != patterns_.end(); ++each) {
      const Item& item = by_number_.at(each->first)->second;
      if (is_wanted(item.order.soft) && each->second.covers(page, spellings)) meet(item);
    }
    for (auto archive = first_archive; archive != archives_.end(); ++archive) {
      archive->patterns().for_each([&](const PurgeArchive::OldPattern& old, std::string_view prepared) {
        if (is_wanted(old.soft) && Pattern::may_cover(prepared, spellings) &&
            Pattern(prepared).covers(page, spellings))
          meet_archived(*archive, old.hash, old.position);
      });
    }
  }
  return effect;
}

PurgeEffect PurgeLog::effect_on(const Traits& page, uint64_t after, Time fetch_began,
                                const Filter& counts) const {
  if (after >= head()) return {};
  const auto applies = [&](const Item& item) {
    return fetch_began < item.order.spare_from && (!counts || counts(item));
  };
  const std::lock_guard lock(mutex_);
  if (after < dropped_.number && applies(dropped_)) return {Overtaken::hard, dropped_.at};
  return find_effect(page, {after, 0}, applies);
}

std::vector<PurgeLog::Item> PurgeLog::latest(size_t most) const {
  const std::lock_guard lock(mutex_);
  std::vector<Item> items;
  for (auto item = by_number_.rbegin(); item != by_number_.rend() && items.size() < most; ++item)
    items.push_back(item->second->second);
  return items;
}

void PurgeLog::set_fleet(Fleet fleet) {
  const std::lock_guard lock(mutex_);
  if (fleet_ != Fleet::left) fleet_ = fleet;
  if (is_full_) shrink();
}

Overtaken PurgeLog::since_place(uint64_t place, const Traits& page) const {
  const std::lock_guard lock(mutex_);
  const auto is_later = [&](const Item& item) {
    return item.in_fleet.place > place || item.first_unsent != 0;
  };
  if (is_later(dropped_)) return Overtaken::hard;
  // A purge in the backlog has no place yet, so it may be in any archive.
  return find_effect(page, {0, backlog_.size() > 0 ? 0 : place}, is_later).strength;
}

void PurgeLog::visit_unsent(size_t most, const std::function<void(const Item&)>& visit) const {
  // These come before the backlog, because purgers may be waiting for the room that they take.
  for (auto item = unsent_.begin(); item != unsent_.end() && most > 0; ++item, --most) visit(*item->second);
  for (auto bucket = backlog_.buckets().begin(); bucket != backlog_.buckets().end() && most > 0; ++bucket) {
    bucket->second.for_each([&](const PurgeBacklog::Head& head, std::string_view encoded) {
      Item item{.order = Purge::decode(encoded),
                .at = head.own_at,
                .own_number = head.own_number,
                .own_at = head.own_at};
      item.order.spare_from = Purge::spare_all;
      if (most > 0) --most, visit(item);
    });
  }
}

void PurgeLog::for_each_unsent(size_t most, const std::function<void(const Item&)>& visit) const {
  const std::lock_guard lock(mutex_);
  visit_unsent(most, visit);
}

bool PurgeLog::has_unsent(uint64_t through) const {
  const std::lock_guard lock(mutex_);
  return backlog_.size() > 0 || (!unsent_.empty() && unsent_.begin()->first <= through);
}

void PurgeLog::confirm(const Purge& order, uint64_t own_number, uint64_t place) {
  const std::string name = name_of(order);
  std::unique_lock lock(mutex_);
  // An archived purge comes back into the log, out of the backlog too, so that it can be given its place.
  if (const Time now = now_; !items_.contains(name)) {
    lock.unlock();
    swept(add({order.scope, order.text, order.soft, Purge::spare_all}, now, nullptr, InFleet{place, 0}));
    lock.lock();
  }
  const auto found = items_.find(name);
  if (found == items_.end()) return;
  Item& item = found->second;
  item.in_fleet.place = std::max(item.in_fleet.place, place);
  if (item.first_unsent == 0 || item.first_unsent > own_number) return;
  // If the purge has been repeated since it was sent, the repeat has the next number at the earliest.
  set_unsent(item, item.own_number <= own_number ? 0 : own_number + 1);
  shrink();
}

void PurgeLog::mark_all_unsent() {
  const std::lock_guard lock(mutex_);
  for (auto& [name, item] : items_) {
    if (item.first_unsent == 0) set_unsent(item, item.own_number);
  }
}

void PurgeLog::set_unsent(Item& item, uint64_t since) {
  const auto [first, end] = unsent_.equal_range(item.first_unsent);
  const auto own = std::find_if(first, end, [&](const auto& other) { return other.second == &item; });
  if (own != end) unsent_.erase(own);
  item.first_unsent = since;
  if (since != 0) unsent_.emplace(since, &item);
}

void PurgeLog::set_bookmark(std::string bookmark) {
  const std::lock_guard lock(mutex_);
  bookmark_ = std::move(bookmark);
}

std::string PurgeLog::bookmark() const {
  const std::lock_guard lock(mutex_);
  return bookmark_;
}

void PurgeLog::restore_unsent(Time now) {
  const std::string stored = bookmark();
  std::string_view rest = stored;
  const std::string_view position = http::take_until(rest, '\n');
  while (!rest.empty()) {
    const size_t size = http::parse_decimal(http::take_until(rest, ' ')).value_or(rest.size());
    Purge order = Purge::decode(rest.substr(0, size));
    order.spare_from = Purge::spare_all;
    swept(add(std::move(order), now));
    rest.remove_prefix(std::min(size + 1, rest.size()));
  }
  set_bookmark(std::string(position));
}

}  // namespace herdless::cache
