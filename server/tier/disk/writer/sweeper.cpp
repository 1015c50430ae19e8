#include "tier/disk/writer/sweeper.hpp"

namespace herdless::disk {
namespace {

using Scope = cache::Purge::Scope;

constexpr size_t rows_per_sweep = 500;
constexpr size_t counts_kept = 4096;
constexpr Duration expiry_interval = 1h;
// The pause after a pass is this many times its length, so a stream of bans takes at most a fifth of the
// thread's time.
constexpr int pause_for_each_pass = 4;

}  // namespace

Sweeper::Sweeper(SharedState& shared, Volume& volume)
    : shared_(shared), volume_(volume), next_expiry_pass_(shared.timeline.now() + expiry_interval) {
  for (const DiskPurge& purge : volume.catalog().purges_at_start()) {
    queue_for(purge.order).push_back({purge, true});
    last_id_ = purge.id;
  }
  shared_.pending_purges.replace(volume.catalog().purges_at_start());
}

void Sweeper::take(const cache::PurgeLog::Item& item, bool is_loaded) {
  const Pending purge{{++last_id_, volume_.end(), item.order, item.at, item.number}};
  Queue& queue = queue_for(item.order);
  if (Pending probe = purge; is_loaded && &queue == &narrow_ && next_candidates(probe).empty()) return;
  shared_.pending_purges.add(purge);
  queue.push_back(purge);
}

void Sweeper::take_missed(const Folder& folder) {
  for (const cache::Purge& order : folder.missed_purges())
    take({.order = order, .at = shared_.timeline.now()}, false);
}

Sweeper::Queue& Sweeper::queue_for(const cache::Purge& order) {
  return order.scope == Scope::url || order.scope == Scope::tag ? narrow_ : broad_;
}

bool Sweeper::is_pass_due() const {
  return Time::clock::now() >= earliest_pass_ &&
         (!broad_.empty() || shared_.timeline.now() >= next_expiry_pass_);
}

void Sweeper::sweep_some() {
  // The purges take turns, so that a tag with many pages holds up no other.
  const Time deadline = Time::clock::now() + 20ms;
  for (size_t left = narrow_.size(); left > 0 && Time::clock::now() < deadline; --left) {
    for (const Position position : next_candidates(narrow_.front())) {
      if (const std::optional<Row> row = volume_.catalog().find(position)) apply_to(*row);
    }
    if (narrow_.front().is_done) {
      finish_first(narrow_);
    } else {
      narrow_.splice(narrow_.end(), narrow_, narrow_.begin());
    }
  }
  sweep_broad();

  const size_t pending = narrow_.size() + broad_.size();
  if (shared_.pending_purges.size() <= 2 * pending) return;
  std::vector<DiskPurge> rest(narrow_.begin(), narrow_.end());
  rest.insert(rest.end(), broad_.begin(), broad_.end());
  std::ranges::sort(rest, {}, &DiskPurge::id);
  shared_.pending_purges.replace(rest);
}

std::vector<Position> Sweeper::next_candidates(Pending& purge) {
  const std::string text = cache::normal_text(purge.order.scope, purge.order.text);
  std::vector<Position> positions =
      volume_.catalog().tagged(http::before(text, ' '), purge.swept_to, purge.before, rows_per_sweep);
  purge.is_done = positions.size() < rows_per_sweep;
  if (!purge.is_done) {
    purge.swept_to = positions.back() + 1;
  } else if (purge.order.scope == Scope::url) {
    std::ranges::copy(shared_.index.positions_of(hash_of(text)), std::back_inserter(positions));
  }
  return positions;
}

void Sweeper::sweep_broad() {
  const Time now = Time::clock::now();
  if (!pass_) {
    if (!is_pass_due()) return;
    pass_ = {last_id_, volume_.end(), now};
    next_expiry_pass_ = shared_.timeline.now() + expiry_interval;
  }
  const int64_t own_now = shared_.timeline.own_now();
  const std::vector<Row> rows = volume_.catalog().rows(pass_->swept_to, pass_->end, rows_per_sweep);
  for (const Row& row : rows) row.worthless_from < own_now ? volume_.remove(row) : apply_to(row);
  if (rows.size() == rows_per_sweep) return void(pass_->swept_to = rows.back().info.position + 1);
  while (!broad_.empty() && broad_.front().id <= pass_->through_id) finish_first(broad_);
  earliest_pass_ = now + pause_for_each_pass * (now - pass_->began);
  pass_.reset();
}

void Sweeper::apply_to(const Row& row) {
  uint64_t number = 0;
  const cache::PurgeEffect effect = volume_.effect_on(row, &number);
  if (effect.strength == cache::Overtaken::no) return;
  // If memory has the page too, it is counted there, and a hard purge then marks the copy as outdated.
  const bool is_in_memory = shared_.is_in_memory(row.key, row.info.id());
  const std::optional<CopyInfo> info = shared_.index.find(row.info.id());
  volume_.apply(effect, row);
  if (number > 0 && !is_in_memory && info && !info->is_outdated) ++counts_[number];
  if (counts_.size() > counts_kept) counts_.erase(counts_.begin());
}

void Sweeper::finish_first(Queue& queue) {
  if (queue.front().is_written) volume_.catalog().remove(queue.front());
  queue.pop_front();
}

void Sweeper::store_pending() {
  for (Queue* queue : {&narrow_, &broad_}) {
    for (Pending& purge : *queue) {
      if (!std::exchange(purge.is_written, true)) volume_.catalog().add(purge);
    }
  }
}

bool Sweeper::is_swept(uint64_t number) const {
  const auto is_it = [&](const Pending& purge) { return purge.number == number; };
  return std::ranges::none_of(narrow_, is_it) && std::ranges::none_of(broad_, is_it);
}

}  // namespace herdless::disk
