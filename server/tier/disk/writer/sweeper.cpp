#include "tier/disk/writer/sweeper.hpp"

namespace herdless::disk {
namespace {

using Scope = cache::Purge::Scope;

constexpr size_t rows_per_sweep = 500;
constexpr size_t tallies_kept = 4096;
constexpr Duration tidying_interval = 1h;
// So that a stream of bans takes a fifth of the thread's time at most.
constexpr int rest_for_each_pass = 4;

}  // namespace

Sweeper::Sweeper(Shelf& shelf, Volume& volume)
    : shelf_(shelf), volume_(volume), next_tidying_(volume.now() + tidying_interval) {
  for (const PlacedPurge& purge : volume.catalog().purges_at_start()) {
    queue_for(purge.order).push_back({purge, 0, true});
    last_id_ = purge.id;
  }
  shelf_.lingering.replace(volume.catalog().purges_at_start());
}

void Sweeper::follow() {
  cache::PurgeLog::Tail tail = shelf_.store.purges().after(shelf_.purges_met);
  // Memory has met the purges that the log has forgotten, and the disk never will.
  if (!tail.is_whole) {
    tail.items.assign(1, {});
    tail.items.front().at = volume_.now();
  }
  for (const cache::PurgeLog::Item& item : tail.items) take(item);
  bookmark_ = std::move(tail.bookmark);
  shelf_.purges_met = tail.through;
}

void Sweeper::take(const cache::PurgeLog::Item& item) {
  if (item.order.spare_from == cache::Purge::spare_all) return;
  const PlacedPurge purge{++last_id_, volume_.end(), item.order, item.at};
  shelf_.lingering.add(purge);
  queue_for(item.order).push_back({purge, item.number});
  tallies_.emplace(purge.id, Tally{item.number});
  if (tallies_.size() > tallies_kept) tallies_.erase(tallies_.begin());
}

Sweeper::Queue& Sweeper::queue_for(const cache::Purge& order) {
  return order.scope == Scope::url || order.scope == Scope::tag ? narrow_ : broad_;
}

bool Sweeper::has_work() const {
  return !narrow_.empty() || pass_ ||
         (Time::clock::now() >= rested_at_ && (!broad_.empty() || volume_.now() >= next_tidying_));
}

void Sweeper::sweep_some() {
  // In turns, so that a tag of many pages holds up no other.
  const Time deadline = Time::clock::now() + 20ms;
  for (size_t left = narrow_.size(); left > 0 && Time::clock::now() < deadline; --left) {
    if (sweep_narrow(narrow_.front())) {
      retire_first(narrow_);
    } else {
      narrow_.splice(narrow_.end(), narrow_, narrow_.begin());
    }
  }
  sweep_broad();

  const size_t pending = narrow_.size() + broad_.size();
  if (shelf_.lingering.size() <= 2 * pending) return;
  std::vector<PlacedPurge> rest(narrow_.begin(), narrow_.end());
  rest.insert(rest.end(), broad_.begin(), broad_.end());
  std::ranges::sort(rest, {}, &PlacedPurge::id);
  shelf_.lingering.replace(rest);
}

bool Sweeper::sweep_narrow(Pending& purge) {
  const std::string text = cache::normal_text(purge.order.scope, purge.order.text);
  std::vector<Place> places =
      volume_.catalog().tagged(http::before(text, ' '), purge.swept_to, purge.before, rows_per_sweep);
  const bool is_done = places.size() < rows_per_sweep;
  if (!is_done) {
    purge.swept_to = places.back() + 1;
  } else if (purge.order.scope == Scope::url) {
    std::ranges::copy(shelf_.directory.places_of(hash_of(text)), std::back_inserter(places));
  }
  for (const Place place : places) {
    if (const std::optional<Row> row = volume_.catalog().find(place)) meet(*row);
  }
  return is_done;
}

void Sweeper::sweep_broad() {
  const Time now = Time::clock::now();
  if (!pass_) {
    if (now < rested_at_ || (broad_.empty() && volume_.now() < next_tidying_)) return;
    pass_ = {last_id_, volume_.end(), now};
    next_tidying_ = volume_.now() + tidying_interval;
  }
  const int64_t today = shelf_.timeline.own_time_of(volume_.now());
  const std::vector<Row> rows = volume_.catalog().rows(pass_->swept_to, pass_->end, rows_per_sweep);
  for (const Row& row : rows) row.worthless_from < today ? volume_.remove(row) : meet(row);
  if (rows.size() == rows_per_sweep) return void(pass_->swept_to = rows.back().spot.place + 1);
  while (!broad_.empty() && broad_.front().id <= pass_->through_id) retire_first(broad_);
  rested_at_ = now + rest_for_each_pass * (now - pass_->began);
  pass_.reset();
}

void Sweeper::meet(const Row& row) {
  const Lingering::Effect effect = volume_.effect_on(row);
  if (effect.id == 0) return;
  // If memory has the page too, it counts there. A hard purge then outdates the spot.
  const auto is_it = [&](const cache::EntryPtr& entry) {
    return Name::of(row.key, entry->answer()) == row.spot.name();
  };
  const bool is_in_memory = std::ranges::any_of(shelf_.store.entries_of(row.key), is_it);
  const std::optional<Spot> spot = shelf_.directory.find(row.spot.name());
  volume_.apply(effect, row);
  const auto tally = tallies_.find(effect.id);
  if (!is_in_memory && spot && !spot->is_outdated && tally != tallies_.end()) ++tally->second.count;
}

void Sweeper::retire_first(Queue& queue) {
  if (queue.front().is_written) volume_.catalog().remove(queue.front());
  queue.pop_front();
}

void Sweeper::write_down() {
  volume_.catalog().set_bookmark(bookmark_);
  for (Queue* queue : {&narrow_, &broad_}) {
    for (Pending& purge : *queue) {
      if (!std::exchange(purge.is_written, true)) volume_.catalog().add(purge);
    }
  }
}

bool Sweeper::is_swept(uint64_t number) const {
  return std::ranges::count(narrow_, number, &Pending::number) +
             std::ranges::count(broad_, number, &Pending::number) ==
         0;
}

size_t Sweeper::count_of(uint64_t number) const {
  for (auto tally = tallies_.rbegin(); tally != tallies_.rend() && tally->second.number >= number; ++tally) {
    if (tally->second.number == number) return tally->second.count;
  }
  return 0;
}

}  // namespace herdless::disk
