#include "cache/purge/log.hpp"

#include <algorithm>

#include "http/text/text.hpp"
#include "policy/request/key.hpp"

namespace herdless::cache {
namespace {

using Scope = Purge::Scope;

constexpr size_t kind_size = 2;

void assign_name(std::string& name, Scope scope, bool soft, std::string_view normal) {
  name.clear();
  append(name, static_cast<int>(scope), soft ? 's' : 'h', normal);
}

std::string name_of(const Purge& order) {
  std::string name;
  assign_name(name, order.scope, order.soft, normal_text(order.scope, order.text));
  return name;
}

// With its nodes in the maps, and its text in both forms.
size_t bytes_of(std::string_view name) {
  return sizeof(PurgeLog::Item) + 160 + 2 * name.size();
}

bool is_confined_tag(const Purge& order) {
  return order.scope == Scope::tag && order.text.find(' ') != std::string::npos;
}

Overtaken strength_of(const Purge& order) {
  return order.soft ? Overtaken::softly : Overtaken::hard;
}

}  // namespace

uint64_t PurgeLog::add(Purge order, Time now, std::shared_ptr<Tally> tally,
                       std::optional<InFleet> from_fleet) {
  auto pattern = order.scope == Scope::pattern ? std::make_unique<const Pattern>(order.text) : nullptr;
  const std::lock_guard lock(mutex_);
  const uint64_t number = insert(std::move(order), now, std::move(tally), from_fleet);
  if (number == 0) return 0;
  if (pattern) {
    bytes_ += pattern->bytes();
    patterns_.emplace(number, std::move(pattern));
  }
  unswept_.insert(number);
  // In this order, so that whoever sees the new head also sees that it is unswept.
  newest_unswept_ = number;
  head_ = number;
  while (bytes_ > max_bytes_ && by_number_.begin()->first < *unswept_.begin()) forget_oldest(now);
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
  if (is_new) {
    bytes_ += bytes_of(found->first);
    if (order.scope == Scope::prefix) ++prefix_lengths_[found->first.size() - kind_size];
    if (is_confined_tag(order)) ++confined_tags_;
  } else {
    give_up_number(item.number);
    // It stands for the earlier one too.
    order.spare_from = std::max(order.spare_from, std::min(item.order.spare_from, item.at + Duration(1)));
  }
  item.order = std::move(order);
  item.number = head_ + 1;
  item.at = now;
  item.tally = std::move(tally);
  by_number_.emplace_hint(by_number_.end(), item.number, &*found);
  if (!from_fleet && is_shared_) {
    item.own_number = item.number;
    item.own_at = now;
    item.fleet_had_it = false;
    if (item.awaiting_since == 0) set_awaiting(item, item.number);
  }
  return item.number;
}

void PurgeLog::give_up_number(uint64_t number) {
  by_number_.erase(number);
  if (const auto pattern = patterns_.extract(number)) bytes_ -= pattern.mapped()->bytes();
}

void PurgeLog::forget_oldest(Time now) {
  auto& [name, item] = *by_number_.begin()->second;
  const bool was_never_sent = item.awaiting_since != 0 && !item.fleet_had_it;
  forgotten_through_ = item.number;
  forgotten_place_ = std::max(forgotten_place_, item.in_fleet.place);
  set_awaiting(item, 0);
  if (item.order.scope == Scope::prefix && --prefix_lengths_[name.size() - kind_size] == 0)
    prefix_lengths_.erase(name.size() - kind_size);
  if (is_confined_tag(item.order)) --confined_tags_;
  bytes_ -= bytes_of(name);
  give_up_number(item.number);
  items_.erase(items_.find(name));
  // The other nodes will never learn what it was, so they must doubt all that they have.
  if (was_never_sent) head_ = insert({Scope::all, "", true, Purge::spare_all}, now, nullptr, std::nullopt);
}

void PurgeLog::swept(uint64_t number) {
  const std::lock_guard lock(mutex_);
  unswept_.erase(number);
  newest_unswept_ = unswept_.empty() ? 0 : *unswept_.rbegin();
  if (const auto item = by_number_.find(number); item != by_number_.end()) item->second->second.tally.reset();
}

void PurgeLog::visit_covering(uint64_t number, const Traits& page,
                              const std::function<void(const Item&)>& visit) const {
  const std::string_view key = page.key;
  const std::string normal_key = normal_text(Scope::url, key);
  const std::string normal_tags = normal_text(Scope::tag, page.tags);
  std::string name;
  for (const bool soft : {false, true}) {
    const auto look_for = [&](Scope scope, std::string_view text) {
      assign_name(name, scope, soft, text);
      const auto found = items_.find(name);
      if (found != items_.end() && found->second.number > number) visit(found->second);
    };
    look_for(Scope::url, normal_key);
    for (std::string_view rest = normal_tags; !rest.empty();) {
      const std::string_view tag = http::take_until(rest, ' ');
      look_for(Scope::tag, tag);
      if (confined_tags_ > 0)
        look_for(Scope::tag, concat(tag, ' ', http::host_of(policy::authority_in(key))));
    }
    for (const auto& [length, count] : prefix_lengths_) {
      if (length <= normal_key.size())
        look_for(Scope::prefix, std::string_view(normal_key).substr(0, length));
      if (length <= key.size() && key != normal_key) look_for(Scope::prefix, key.substr(0, length));
    }
    look_for(Scope::all, "");
    for (auto each = patterns_.upper_bound(number); each != patterns_.end(); ++each) {
      const Item& item = by_number_.at(each->first)->second;
      if (item.order.soft == soft && each->second->covers(page)) visit(item);
    }
  }
}

void PurgeLog::for_each_covering(uint64_t number, const Traits& page,
                                 const std::function<void(const Item&)>& visit) const {
  const std::lock_guard lock(mutex_);
  visit_covering(number, page, visit);
}

Overtaken PurgeLog::since(uint64_t number, const Traits& page) const {
  if (number >= head()) return Overtaken::no;
  const std::lock_guard lock(mutex_);
  Overtaken result = number < forgotten_through_ ? Overtaken::hard : Overtaken::no;
  visit_covering(number, page, [&](const Item& item) {
    if (item.order.spare_from != Purge::spare_all) result = std::max(result, strength_of(item.order));
  });
  return result;
}

std::optional<policy::Freshness> PurgeLog::apply_since(uint64_t number, const Traits& page,
                                                       policy::Freshness times) const {
  if (number >= head()) return times;
  const std::lock_guard lock(mutex_);
  bool stays = number >= forgotten_through_;
  visit_covering(number, page, [&](const Item& item) {
    if (times.fetch_began() >= item.order.spare_from) return;
    stays &= item.order.soft;
    times = softly_purged(times, item.at);
  });
  return stays ? std::optional(times) : std::nullopt;
}

PurgeLog::Tail PurgeLog::after(uint64_t number) const {
  const std::lock_guard lock(mutex_);
  Tail tail{{}, head_, number >= forgotten_through_, bookmark_};
  for (auto item = by_number_.upper_bound(number); item != by_number_.end(); ++item)
    tail.items.push_back(item->second->second);
  return tail;
}

std::vector<PurgeLog::Item> PurgeLog::latest(size_t most) const {
  const std::lock_guard lock(mutex_);
  std::vector<Item> items;
  for (auto item = by_number_.rbegin(); item != by_number_.rend() && items.size() < most; ++item)
    items.push_back(item->second->second);
  return items;
}

bool PurgeLog::is_whole() const {
  const std::lock_guard lock(mutex_);
  return forgotten_through_ == 0;
}

void PurgeLog::share() {
  const std::lock_guard lock(mutex_);
  is_shared_ = true;
}

Overtaken PurgeLog::since_place(uint64_t place, const Traits& page) const {
  const std::lock_guard lock(mutex_);
  Overtaken result = place < forgotten_place_ ? Overtaken::hard : Overtaken::no;
  visit_covering(0, page, [&](const Item& item) {
    if (item.in_fleet.place > place || item.awaiting_since != 0)
      result = std::max(result, strength_of(item.order));
  });
  return result;
}

std::vector<PurgeLog::Item> PurgeLog::awaiting_fleet(size_t most) const {
  const std::lock_guard lock(mutex_);
  std::vector<Item> items;
  for (auto item = awaiting_.begin(); item != awaiting_.end() && items.size() < most; ++item)
    items.push_back(*item->second);
  return items;
}

bool PurgeLog::awaits_fleet(uint64_t through) const {
  const std::lock_guard lock(mutex_);
  return !awaiting_.empty() && awaiting_.begin()->first <= through;
}

void PurgeLog::confirm(const Purge& order, uint64_t own_number, uint64_t place) {
  const std::lock_guard lock(mutex_);
  const auto found = items_.find(name_of(order));
  if (found == items_.end()) return void(forgotten_place_ = std::max(forgotten_place_, place));
  Item& item = found->second;
  item.in_fleet.place = std::max(item.in_fleet.place, place);
  if (item.awaiting_since == 0 || item.awaiting_since > own_number) return;
  // If it has been made again since it was sent, that was at the next number at the earliest.
  item.fleet_had_it = item.own_number <= own_number;
  set_awaiting(item, item.fleet_had_it ? 0 : own_number + 1);
}

void PurgeLog::await_fleet_again() {
  const std::lock_guard lock(mutex_);
  for (auto& [name, item] : items_) {
    if (item.awaiting_since == 0) set_awaiting(item, item.own_number);
  }
}

void PurgeLog::set_awaiting(Item& item, uint64_t since) {
  const auto [first, end] = awaiting_.equal_range(item.awaiting_since);
  const auto own = std::find_if(first, end, [&](const auto& other) { return other.second == &item; });
  if (own != end) awaiting_.erase(own);
  item.awaiting_since = since;
  if (since != 0) awaiting_.emplace(since, &item);
}

void PurgeLog::set_bookmark(std::string bookmark) {
  const std::lock_guard lock(mutex_);
  bookmark_ = std::move(bookmark);
}

}  // namespace herdless::cache
