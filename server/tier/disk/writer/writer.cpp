#include "tier/disk/writer/writer.hpp"

#include <malloc.h>
#include <unistd.h>

#include "observe/log.hpp"

namespace herdless::disk {
namespace {

constexpr Duration commit_interval = 1s;
constexpr Duration forms_timeout = 1s;
// A purge is in force long before this. An answer that comes then only lacks part of its count.
constexpr Duration sweep_timeout = 1s;
constexpr Duration pause_after_failed_write = 1s;
// With this wait, a small tier has been preloaded by the first request.
constexpr Duration preload_timeout = 200ms;
// The writer turns to purges at least this often.
constexpr Duration longest_writing = 20ms;
constexpr size_t index_bytes_per_copy = 40;

}  // namespace

Writer::Writer(SharedState& shared, WritePolicy& write_policy, std::shared_ptr<const policy::Routes> routes,
               bool is_successor)
    : shared_(shared), write_policy_(write_policy), routes_(std::move(routes)) {
  if (!is_successor) {
    shared.queue.take_over();
    guarded([this] { open(); });
  }
  if (volume_) shared.store.purges().set_bookmark(volume_->catalog().bookmark());
  const Time deadline = volume_ && shared.plan.preloads ? Time::clock::now() + preload_timeout : Time();
  has_started_ = true;
  thread_ = std::thread([this] { run(); });
  while (stage_ != Stage::running && Time::clock::now() < deadline) std::this_thread::sleep_for(1ms);
}

void Writer::stop(bool saves) {
  shared_.queue.stop(saves);
  if (thread_.joinable()) thread_.join();
}

void Writer::run() {
  pthread_setname_np(pthread_self(), "herdless-disk");
  for (bool is_last = !shared_.queue.await_folder(); !is_last;) {
    WorkQueue::Work work = shared_.queue.take(next_turn());
    is_last = work.is_last;
    writes_.insert(writes_.end(), work.writes.begin(), work.writes.end());
    std::ranges::move(work.confirmations, std::back_inserter(confirmations_));
    if (!volume_ && Time::clock::now() >= next_try_) guarded([this] { open(); });
    if (volume_) guarded([&] { take_turn(work); });
    if (!volume_) follow_purges();
    answer_confirmations(is_last);
    shared_.segments.close_unused();
    const size_t index_bytes = shared_.index.size() * index_bytes_per_copy;
    index_charge_.set(std::min(index_bytes, cache::part::disk_index(shared_.max_memory())));
  }
  sweeper_.reset();
  volume_.reset();
  folder_.reset();
  follower_.reset();
  for (const WorkQueue::Confirmation& each : confirmations_) each.done({});
  shared_.queue.close();
}

Time Writer::next_turn() const {
  const Time now = Time::clock::now();
  if (!volume_) return next_try_;
  if (stage_ != Stage::running || sweeper_->has_work() || writes_.size() > deferred_) return now;
  if (!writes_.empty() || !confirmations_.empty()) return now + 10ms;
  return next_shard_ < cache::Store::shard_count ? now : std::min(next_check_, next_save_);
}

void Writer::take_turn(const WorkQueue::Work& work) {
  do load_some();
  while (work.is_last && stage_ < Stage::preload);
  // This process's purges must be placed after the imported copies.
  if (stage_ < Stage::preload && shared_.is_importing) return;

  follow_purges();
  if (stage_ >= Stage::preload) {
    sweeper_->sweep_some();
    for (const CopyId id : shared_.queue.take_discarded()) {
      const std::optional<CopyInfo> info = shared_.index.find(id);
      if (info && info->is_discarded) volume_->remove(info->position);
    }
  }
  if (committed_through_ < shared_.purges_taken) commit();
  answer_confirmations(false);
  if (stage_ < Stage::preload) return;

  write_waiting(!work.is_last);
  if (work.saves) next_shard_ = 0;
  do save_some();
  while (work.saves && next_shard_ < cache::Store::shard_count);
  if (Time::clock::now() < next_check_ && !work.is_last) return;
  if (!folder_->is_in_place() || access(shared_.plan.index_path().c_str(), F_OK) != 0)
    throw std::runtime_error("it has vanished");
  volume_->update_limit();
  if (work.is_last) volume_->remove_retired(), volume_->catalog().touch();
  follow_purges();
  commit();
  next_check_ = Time::clock::now() + commit_interval;
}

void Writer::load_some() {
  const auto open_to_readers = [&] {
    if (shared_.state == State::open) return;
    follow_purges();
    write_policy_.outdate_loaded_copies();
    shared_.set_state(State::open);
  };
  switch (stage_) {
    case Stage::index:
      if (!volume_->load_index()) return;
      if (!shared_.is_importing) open_to_readers();
      malloc_trim(0);
      break;
    case Stage::tags:
      if (!volume_->finish_loading()) return;
      break;
    case Stage::snapshots:
      if (shared_.is_importing) restore_->import_snapshots(*volume_);
      open_to_readers();
      break;
    case Stage::preload:
      if (shared_.plan.preloads && !restore_->preload(*volume_)) return;
      observe::log_info(concat(shared_.plan.name, ": ", shared_.index.size(), " entries restored, ",
                               restore_->dropped() + volume_->lost_count(), " dropped"));
      break;
    case Stage::running: return;
  }
  stage_ = static_cast<Stage>(static_cast<int>(stage_.load()) + 1);
}

void Writer::follow_purges() {
  cache::PurgeLog::Tail tail = follower_->take();
  const size_t known = uncommitted_.size();
  std::ranges::move(tail.items, std::back_inserter(uncommitted_));
  if (volume_) {
    const bool is_first = std::exchange(has_just_opened_, false);
    if (is_first) sweeper_->take_missed(*folder_);
    for (size_t i = is_first ? 0 : known; i < uncommitted_.size(); ++i)
      sweeper_->take(uncommitted_[i], stage_ >= Stage::preload);
  }
  bookmark_ = std::move(tail.bookmark);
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
        Time::clock::now() < unwritten->since + forms_timeout) {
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
  shared_.index.drop_unwritten(unwritten);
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
  sweeper_->store_pending();
  volume_->catalog().set_bookmark(bookmark_);
  volume_->commit();
  committed_through_ = shared_.purges_taken;
  uncommitted_ = {};
  folder_->forget_missed_purges();
}

void Writer::answer_confirmations(bool is_last) {
  tier::Receipt receipt;
  if (!volume_ && !record_missed_purges()) receipt.danger = danger;
  std::erase_if(confirmations_, [&](const WorkQueue::Confirmation& each) {
    if (volume_) {
      const bool may_wait = !is_last && Time::clock::now() < each.asked_at + sweep_timeout;
      if (each.number > committed_through_ || (may_wait && !sweeper_->is_swept(each.number))) return false;
      receipt.entries_on_disk = sweeper_->count_of(each.number);
    }
    return each.done(receipt), true;
  });
}

}  // namespace herdless::disk
