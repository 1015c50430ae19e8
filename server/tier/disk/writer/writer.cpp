#include "tier/disk/writer/writer.hpp"

#include <malloc.h>

#include "observe/log.hpp"

namespace herdless::disk {
namespace {

using Ownership = WorkQueue::Ownership;

constexpr Duration commit_interval = 1s;
constexpr Duration patience_with_forms = 1s;
// A purge is in force long before this. An answer that comes then only lacks part of its count.
constexpr Duration patience_with_sweep = 1s;
constexpr Duration pause_after_failed_write = 1s;
// With this wait, a small snapshot is in memory by the first request.
constexpr Duration patience_at_start = 200ms;
// The writer turns to purges at least this often.
constexpr Duration longest_writing = 20ms;
constexpr size_t index_bytes_per_copy = 40;

}  // namespace

Writer::Writer(SharedState& shared, WorkQueue& queue, WritePolicy& write_policy, Restore restore,
               Clocks clocks, std::function<void()> on_open)
    : shared_(shared),
      queue_(queue),
      write_policy_(write_policy),
      restore_(std::move(restore)),
      clocks_(std::move(clocks)),
      on_open_(std::move(on_open)) {
  if (queue.take(Time()).ownership == Ownership::held) guarded([this] { open(); });
  const bool is_open = volume_.has_value();
  if (is_open) shared.store.purges().set_bookmark(volume_->catalog().bookmark());
  const std::future<void> restored = restored_.get_future();
  has_started_ = true;
  thread_ = std::thread([this] { run(); });
  if (is_open && !shared.plan.keeps_evicted()) restored.wait_for(patience_at_start);
}

void Writer::stop(bool releases) {
  queue_.stop(releases);
  if (thread_.joinable()) thread_.join();
}

void Writer::run() {
  pthread_setname_np(pthread_self(), "herdless-disk");
  for (bool is_last = false; !is_last;) {
    WorkQueue::Work work = queue_.take(next_turn());
    is_last = work.is_last;
    writes_.insert(writes_.end(), work.writes.begin(), work.writes.end());
    discarded_.insert(discarded_.end(), work.discarded.begin(), work.discarded.end());
    std::ranges::move(work.confirmations, std::back_inserter(confirmations_));
    if (work.ownership == Ownership::awaited) {
      next_try_ = Time::clock::now() + 1h;
      continue;
    }
    if (!volume_ && (Time::clock::now() >= next_try_ || !has_tried_)) guarded([this] { open(); });
    if (volume_) guarded([&] { take_turn(work); });
    if (!volume_) follow_purges();
    answer_confirmations(is_last);
    shared_.segments.close_unused();
    index_charge_.set(
        std::min(shared_.index.size() * index_bytes_per_copy, shared_.store.memory().limit() / 4));
  }
  sweeper_.reset();
  volume_.reset();
  folder_.reset();
  follower_.reset();
  for (const WorkQueue::Confirmation& each : confirmations_) each.done({});
  queue_.close();
}

Time Writer::next_turn() const {
  const Time now = Time::clock::now();
  if (!volume_) return next_try_;
  if (stage_ != Stage::running || sweeper_->has_work() || writes_.size() > deferred_) return now;
  if (!writes_.empty() || !confirmations_.empty()) return now + 10ms;
  return next_shard_ < cache::Store::shard_count ? now : std::min(next_check_, next_save_);
}

void Writer::take_turn(const WorkQueue::Work& work) {
  for (const RetiredFile& file : work.retired) volume_->retire(file);
  do load_some();
  while (work.is_last && stage_ < Stage::memory);
  // This process's purges must be placed after the copies that come from earlier files.
  if (stage_ < Stage::memory && shared_.is_migrating) return;

  follow_purges();
  if (stage_ >= Stage::memory) {
    sweeper_->sweep_some();
    for (const CopyId id : std::exchange(discarded_, {})) {
      if (const auto info = shared_.index.find(id); info && info->is_discarded)
        volume_->remove(info->position);
    }
  }
  if (committed_through_ < shared_.purges_taken) commit();
  answer_confirmations(false);
  if (stage_ < Stage::memory) return;

  write_waiting(!work.is_last);
  if (work.is_last && work.ownership == Ownership::held) next_shard_ = 0;
  do save_some();
  while (work.is_last && next_shard_ < cache::Store::shard_count && work.ownership == Ownership::held);
  if (Time::clock::now() < next_check_ && !work.is_last) return;
  check_folder();
  volume_->fit();
  if (work.is_last) volume_->remove_retired(), volume_->catalog().touch();
  follow_purges();
  commit();
  next_check_ = Time::clock::now() + commit_interval;
}

void Writer::load_some() {
  const auto open_to_readers = [&] {
    if (shared_.state == SharedState::State::open) return;
    follow_purges();
    write_policy_.outdate_what_memory_has();
    set_state(SharedState::State::open);
  };
  switch (stage_) {
    case Stage::index:
      if (!volume_->load_index()) return;
      if (!shared_.is_migrating) open_to_readers();
      malloc_trim(0);
      break;
    case Stage::tags:
      if (!volume_->finish_loading()) return;
      break;
    case Stage::earlier_files:
      if (shared_.is_migrating) restore_.take_earlier_files(*volume_);
      open_to_readers();
      break;
    case Stage::memory:
      if (!restore_.fill_memory(*volume_)) return;
      observe::log_info(restore_.take_summary(*volume_));
      std::call_once(is_restored_, [this] { restored_.set_value(); });
      break;
    case Stage::running: return;
  }
  stage_ = static_cast<Stage>(static_cast<int>(stage_) + 1);
}

void Writer::follow_purges() {
  cache::PurgeLog::Tail tail = follower_->take();
  const size_t known = uncommitted_.size();
  std::ranges::move(tail.items, std::back_inserter(uncommitted_));
  if (volume_) {
    const bool is_first = std::exchange(has_just_opened_, false);
    for (cache::Purge& order : is_first ? folder_->missed_purges() : std::vector<cache::Purge>()) {
      sweeper_->take({.order = std::move(order), .at = volume_->now()}, false);
      has_missed_purges_ = true;
    }
    for (size_t i = is_first ? 0 : known; i < uncommitted_.size(); ++i)
      sweeper_->take(uncommitted_[i], stage_ >= Stage::memory);
    sweeper_->set_bookmark(std::move(tail.bookmark));
  }
  shared_.purges_taken = tail.through;
}

void Writer::write_waiting(bool may_defer) {
  const Time deadline = may_defer ? Time::clock::now() + longest_writing : Time::max();
  deferred_ = 0;
  while (writes_.size() > deferred_ && Time::clock::now() < deadline) {
    const std::optional<Unwritten> unwritten = shared_.index.find_unwritten(writes_.front());
    writes_.pop_front();
    if (!unwritten) continue;
    if (may_defer && !shared_.is_behind() && unwritten->entry->awaits_forms() &&
        Time::clock::now() < unwritten->since + patience_with_forms) {
      writes_.push_back(unwritten->id);
      ++deferred_;
    } else {
      write(*unwritten);
    }
  }
}

void Writer::write(const Unwritten& unwritten) {
  // The purges that the entry is newer than must get a position before it.
  if (unwritten.purges_seen > shared_.purges_taken) follow_purges();
  const cache::Entry& entry = *unwritten.entry;
  const auto times = shared_.store.purges().apply_since(
      unwritten.purges_seen, entry.answer().traits(unwritten.key), entry.freshness);
  bool is_written = false;
  try {
    if (times && Time::clock::now() >= next_try_) is_written = volume_->write(unwritten, *times);
  } catch (const std::system_error& error) {
    ++shared_.counts.failures;
    next_try_ = Time::clock::now() + pause_after_failed_write;
    observe::log_warning("disk write", concat(shared_.plan.name, " cannot be written: ", error.what(),
                                              "; going on with the pages that it has"));
  }
  if (is_written) return;
  shared_.index.drop_unwritten(unwritten.id, entry);
  // Otherwise a start would bring back the copy that this one replaced.
  if (const auto info = shared_.index.find(unwritten.id); info && info->is_outdated)
    volume_->remove(info->position);
}

void Writer::save_some() {
  constexpr size_t end = cache::Store::shard_count;
  if (next_shard_ == end && Time::clock::now() < next_save_) return;
  if (next_shard_ == end) next_shard_ = 0;
  for (const CopyId id : write_policy_.save_shard(next_shard_++)) {
    if (const std::optional<Unwritten> unwritten = shared_.index.find_unwritten(id)) write(*unwritten);
  }
  if (next_shard_ < end) return;
  commit();
  ++shared_.counts.saves;
  next_save_ = Time::clock::now() + shared_.plan.save_interval;
}

void Writer::commit() {
  sweeper_->write_down();
  volume_->commit();
  committed_through_ = shared_.purges_taken;
  uncommitted_ = {};
  if (std::exchange(has_missed_purges_, false)) folder_->forget_missed_purges();
}

void Writer::answer_confirmations(bool is_last) {
  tier::Receipt receipt;
  if (!volume_ && !secure_purges()) receipt.danger = danger;
  std::erase_if(confirmations_, [&](const WorkQueue::Confirmation& each) {
    if (volume_) {
      const bool may_wait = !is_last && Time::clock::now() < each.asked_at + patience_with_sweep;
      if (each.number > committed_through_ || (may_wait && !sweeper_->is_swept(each.number))) return false;
      receipt.entries_on_disk = sweeper_->count_of(each.number);
    }
    return each.done(receipt), true;
  });
}

}  // namespace herdless::disk
