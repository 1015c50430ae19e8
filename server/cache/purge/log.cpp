#include "cache/purge/log.hpp"

#include <algorithm>

#include "http/text/text.hpp"
#include "policy/request/key.hpp"

namespace herdless::cache {
namespace {

using Scope = Purge::Scope;

// A node remembers as many purges as the fleet's log does, and may exceed its size by so much for that.
constexpr size_t purges_kept_in_a_fleet = 50'000;
constexpr size_t extra_bytes_in_a_fleet = size_t{20} << 20U;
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

// This includes the item's nodes in the maps, and its text in both forms.
size_t bytes_of(std::string_view name) {
  return sizeof(PurgeLog::Item) + 160 + 2 * name.size();
}

size_t bytes_of(const Pattern& pattern) {
  return pattern.bytes() + pattern.compiled_bytes();
}

}  // namespace

PurgeLog::Follower::Follower(PurgeLog& log) : log_(log) {
  const std::lock_guard lock(log_.mutex_);
  position_ = log_.followers_.insert(log_.head_);
}

PurgeLog::Follower::~Follower() {
  const std::lock_guard lock(log_.mutex_);
  log_.followers_.erase(position_);
}

PurgeLog::Tail PurgeLog::Follower::take() {
  const std::lock_guard lock(log_.mutex_);
  Tail tail{{}, log_.head_, log_.bookmark_};
  for (auto each = log_.by_number_.upper_bound(*position_); each != log_.by_number_.end(); ++each) {
    if (each->second->second.order.spare_from != Purge::spare_all) tail.items.push_back(each->second->second);
  }
  size_t room = log_.fleet_ == Fleet::left ? SIZE_MAX : unsent_in_each_bookmark;
  for (auto each = log_.unsent_.begin(); each != log_.unsent_.end() && room-- > 0; ++each) {
    const std::string encoded = each->second->order.encode();
    append(tail.bookmark, '\n', encoded.size(), ' ', encoded);
  }
  log_.followers_.erase(std::exchange(position_, log_.followers_.insert(tail.through)));
  return tail;
}

void PurgeLog::Follower::skip(uint64_t number) {
  const std::lock_guard lock(log_.mutex_);
  if (number == *position_ + 1)
    log_.followers_.erase(std::exchange(position_, log_.followers_.insert(number)));
}

bool PurgeLog::has_room(Time now) {
  if (!is_full_) return true;
  const std::lock_guard lock(mutex_);
  shrink(now);
  return !is_full_;
}

uint64_t PurgeLog::add(Purge order, Time now, std::shared_ptr<Tally> tally,
                       std::optional<InFleet> from_fleet) {
  std::optional<Pattern> pattern;
  if (order.scope == Scope::pattern) pattern.emplace(order.text);
  const std::lock_guard lock(mutex_);
  const uint64_t number = insert(std::move(order), now, std::move(tally), from_fleet);
  if (number == 0) return 0;
  if (pattern) item_bytes_ += bytes_of(patterns_.emplace(number, std::move(*pattern)).first->second);
  unswept_.insert(number);
  // These are written in this order, so that whoever sees the new head also sees that it is unswept.
  newest_unswept_ = number;
  head_ = number;
  shrink(now);
  return number;
}

uint64_t PurgeLog::insert(Purge order, Time now, std::shared_ptr<Tally> tally,
                          std::optional<InFleet> from_fleet) {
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
    if (const auto pattern = patterns_.extract(item.number)) item_bytes_ -= bytes_of(pattern.mapped());
    auto node = by_number_.extract(item.number);
    node.key() = number;
    by_number_.insert(by_number_.end(), std::move(node));
    // The new purge must also cover what the earlier one did.
    order.spare_from = std::max(order.spare_from, std::min(item.order.spare_from, item.at + Duration(1)));
  }
  item.order = std::move(order);
  item.number = number;
  item.at = now;
  item.tally = std::move(tally);
  if (!from_fleet && fleet_ != Fleet::none) {
    item.own_number = number;
    item.own_at = now;
    item.fleet_had_it = false;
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
}

// Whole purges get a quarter of the size, or half while someone is behind. The archives get the rest.
void PurgeLog::shrink(Time now) {
  const size_t quarter = max_bytes_ / 4;
  bool must_wait = false;
  while (item_bytes_ > quarter) {
    const Item& oldest = by_number_.begin()->second->second;
    const uint64_t needed_from = std::min(unswept_.empty() ? UINT64_MAX : *unswept_.begin(),
                                          followers_.empty() ? UINT64_MAX : *followers_.begin() + 1);
    const bool may_stay_unsent =
        unsent_.size() <= purges_kept_in_a_fleet && item_bytes_ <= quarter + extra_bytes_in_a_fleet;
    if (oldest.number >= needed_from || (oldest.first_unsent != 0 && may_stay_unsent)) {
      // Nobody waits for a Redis that is away.
      must_wait = item_bytes_ > 2 * quarter && (oldest.number >= needed_from || fleet_ == Fleet::reachable);
      break;
    }
    archive_oldest(now);
  }
  size_t archived = 0;
  size_t archive_bytes = 0;
  for (const PurgeArchive& each : archives_) archived += each.size(), archive_bytes += each.bytes();
  for (; archives_.size() > 1 && archive_bytes > 3 * quarter; archives_.pop_front()) {
    const PurgeArchive& oldest = archives_.front();
    archived -= oldest.size();
    if (fleet_ != Fleet::none && archived < purges_kept_in_a_fleet && archive_bytes < extra_bytes_in_a_fleet)
      break;
    if (is_pinned(oldest, now)) {
      must_wait = true;
      break;
    }
    archive_bytes -= oldest.bytes();
    dropped_.number = std::max(dropped_.number, oldest.last().number);
    dropped_.in_fleet.place = std::max(dropped_.in_fleet.place, oldest.last().fleet_place);
    dropped_.at = oldest.last_at();
  }
  bytes_.store(item_bytes_ + archive_bytes, std::memory_order_relaxed);
  if (is_full_ != must_wait) is_full_ = must_wait;
}

void PurgeLog::archive_oldest(Time now) {
  auto& [name, item] = *by_number_.begin()->second;
  const bool was_never_sent = item.first_unsent != 0 && !item.fleet_had_it;
  set_unsent(item, 0);
  if (archives_.empty() || archives_.back().is_full()) {
    archives_.emplace_back(max_bytes_ / 8);
    is_pinned(archives_.front(), now);
  }
  const PurgeArchive::Position position{item.order.spare_from == Purge::spare_all ? 0 : item.number,
                                        item.in_fleet.place};
  if (auto pattern = patterns_.extract(item.number)) {
    item_bytes_ -= bytes_of(pattern.mapped());
    archives_.back().add({std::move(pattern.mapped()), position, item.order.soft}, item.at);
  } else {
    archives_.back().add(http::keyed_hash(name), position, item.at);
  }
  item_bytes_ -= bytes_of(name);
  items_.erase(items_.find(name));
  by_number_.erase(by_number_.begin());
  // The other nodes will never learn what this purge was, so they must refresh all their pages.
  if (was_never_sent) head_ = insert({Scope::all, "", true, Purge::spare_all}, now, nullptr, std::nullopt);
}

bool PurgeLog::is_pinned(const PurgeArchive& archive, Time now) {
  // After two changes of sides, every pin that was made before the first is gone.
  for (int i = 0; i < 2 && pins_[1 - pin_side_] == 0; ++i) {
    unpinned_through_ = std::exchange(sides_changed_at_, head_.load());
    pin_side_ = 1 - pin_side_;
  }
  return archive.last().number > unpinned_through_ && now < archive.last_at() + longest_pin;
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
  std::string spellings;
  for (const bool soft : {false, true}) {
    const auto meet_archived = [&](const PurgeArchive& archive, PurgeArchive::Position position) {
      const Time spare_from = position.number == 0 ? Purge::spare_all : Time::max();
      meet({{Scope::all, "", soft, spare_from},
            std::max<uint64_t>(position.number, 1),
            archive.last_at(),
            nullptr,
            {position.fleet_place, 0}});
    };
    const auto look_for = [&](Scope scope, std::string_view text) {
      assign_name(name, scope, soft, text);
      if (const auto found = items_.find(name); found != items_.end()) meet(found->second);
      const uint64_t hash = first_archive != archives_.end() ? http::keyed_hash(name) : 0;
      for (auto archive = first_archive; archive != archives_.end(); ++archive) {
        if (const auto position = archive->find(hash)) meet_archived(*archive, *position);
      }
    };
    const auto is_covered_by = [&](const Pattern& pattern) {
      if (spellings.empty())
        spellings = http::lowercase(key == normal_key ? key : concat(key, ' ', normal_key));
      return effect.strength != Overtaken::hard && pattern.covers(page, spellings);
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
    for (auto each = patterns_.upper_bound(after.number); each != patterns_.end(); ++each) {
      const Item& item = by_number_.at(each->first)->second;
      if (item.order.soft == soft && is_covered_by(each->second)) meet(item);
    }
    for (auto archive = first_archive; archive != archives_.end(); ++archive) {
      for (const PurgeArchive::OldPattern& old : archive->patterns()) {
        if (old.soft == soft && is_covered_by(old.pattern)) meet_archived(*archive, old.position);
        old.pattern.free_compiled();
      }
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
}

Overtaken PurgeLog::since_place(uint64_t place, const Traits& page) const {
  const std::lock_guard lock(mutex_);
  const auto is_later = [&](const Item& item) {
    return item.in_fleet.place > place || item.first_unsent != 0;
  };
  return std::max(find_effect(page, {0, place}, is_later).strength,
                  is_later(dropped_) ? Overtaken::softly : Overtaken::no);
}

std::vector<PurgeLog::Item> PurgeLog::unsent(size_t most) const {
  const std::lock_guard lock(mutex_);
  std::vector<Item> items;
  for (auto item = unsent_.begin(); item != unsent_.end() && items.size() < most; ++item)
    items.push_back(*item->second);
  return items;
}

bool PurgeLog::has_unsent(uint64_t through) const {
  const std::lock_guard lock(mutex_);
  return !unsent_.empty() && unsent_.begin()->first <= through;
}

void PurgeLog::confirm(const Purge& order, uint64_t own_number, uint64_t place) {
  const std::lock_guard lock(mutex_);
  const auto found = items_.find(name_of(order));
  Item& item = found != items_.end() ? found->second : dropped_;
  item.in_fleet.place = std::max(item.in_fleet.place, place);
  if (item.first_unsent == 0 || item.first_unsent > own_number) return;
  // If the purge has been repeated since it was sent, the repeat has the next number at the earliest.
  item.fleet_had_it = item.own_number <= own_number;
  set_unsent(item, item.fleet_had_it ? 0 : own_number + 1);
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
