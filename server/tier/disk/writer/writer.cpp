#include "tier/disk/writer/writer.hpp"

#include <malloc.h>

#include "observe/log.hpp"

namespace herdless::disk {
namespace {

using Hold = Agenda::Hold;

constexpr Duration commit_interval = 1s;
constexpr Duration patience_with_forms = 1s;
// A purge is in force long before, and only its count is not yet whole.
constexpr Duration patience_with_sweep = 1s;
constexpr Duration pause_after_failed_write = 1s;
// So that a small snapshot is in memory by the first request.
constexpr Duration patience_at_start = 200ms;
constexpr size_t directory_bytes_per_copy = 40;

}  // namespace

Writer::Writer(Shelf& shelf, Agenda& agenda, Intake& intake, Restore restore, Clocks clocks,
               std::function<void()> on_open)
    : shelf_(shelf),
      agenda_(agenda),
      intake_(intake),
      restore_(std::move(restore)),
      clocks_(std::move(clocks)),
      on_open_(std::move(on_open)) {
  if (agenda.take(Time()).hold == Hold::held) guarded([this] { open(); });
  const bool is_open = volume_.has_value();
  if (is_open) shelf.store.purges().set_bookmark(volume_->catalog().bookmark());
  const std::future<void> restored = restored_.get_future();
  has_started_ = true;
  thread_ = std::thread([this] { run(); });
  if (is_open && shelf.settings.is_snapshot()) restored.wait_for(patience_at_start);
}

void Writer::stop(bool releases) {
  agenda_.stop(releases);
  if (thread_.joinable()) thread_.join();
}

void Writer::run() {
  pthread_setname_np(pthread_self(), "herdless-disk");
  for (bool is_last = false; !is_last;) {
    Agenda::Work work = agenda_.take(next_turn());
    is_last = work.is_last;
    writes_.insert(writes_.end(), work.writes.begin(), work.writes.end());
    doomed_.insert(doomed_.end(), work.doomed.begin(), work.doomed.end());
    std::ranges::move(work.confirmations, std::back_inserter(confirmations_));
    if (work.hold == Hold::awaited) {
      next_try_ = Time::clock::now() + 1h;
      continue;
    }
    if (!volume_ && (Time::clock::now() >= next_try_ || !has_tried_)) guarded([this] { open(); });
    if (volume_) guarded([&] { take_turn(work); });
    answer_confirmations(is_last);
    shelf_.segments.close_unused();
    directory_charge_.set(
        std::min(shelf_.directory.size() * directory_bytes_per_copy, shelf_.store.memory().limit() / 4));
  }
  sweeper_.reset();
  volume_.reset();
  folder_.reset();
  for (const Agenda::Confirmation& each : confirmations_) each.done({});
  agenda_.close();
}

Time Writer::next_turn() const {
  const Time now = Time::clock::now();
  if (!volume_) return next_try_;
  if (stage_ != Stage::running || sweeper_->has_work()) return now;
  if (!writes_.empty() || !confirmations_.empty()) return now + 10ms;
  return next_shard_ < cache::Store::shard_count ? now : std::min(next_check_, next_save_);
}

void Writer::take_turn(const Agenda::Work& work) {
  do load_some();
  while (work.is_last && stage_ < Stage::memory);
  // Earlier files have met none of this process's purges.
  if (stage_ < Stage::memory && shelf_.is_migrating) return;

  sweeper_->follow();
  if (stage_ >= Stage::memory) {
    sweeper_->sweep_some();
    for (const Name name : std::exchange(doomed_, {})) {
      if (const auto spot = shelf_.directory.find(name); spot && spot->is_doomed)
        volume_->remove(spot->place);
    }
  }
  if (committed_through_ < shelf_.purges_met) commit();
  answer_confirmations(false);
  if (stage_ < Stage::memory) return;

  write_waiting(!work.is_last);
  if (work.is_last && work.hold == Hold::held) next_shard_ = 0;
  do save_some();
  while (work.is_last && next_shard_ < cache::Store::shard_count && work.hold == Hold::held);
  if (Time::clock::now() < next_check_ && !work.is_last) return;
  check_folder();
  volume_->fit();
  if (work.is_last) volume_->catalog().touch();
  sweeper_->follow();
  commit();
  next_check_ = Time::clock::now() + commit_interval;
}

void Writer::load_some() {
  const auto open_shelf = [&] {
    if (shelf_.state == Shelf::State::open) return;
    intake_.outdate_what_memory_has();
    set_state(Shelf::State::open);
  };
  switch (stage_) {
    case Stage::spots:
      if (!volume_->load_spots()) return;
      if (!shelf_.is_migrating) open_shelf();
      malloc_trim(0);
      break;
    case Stage::tags:
      if (!volume_->finish_loading()) return;
      break;
    case Stage::earlier_files:
      if (shelf_.is_migrating) restore_.take_earlier_files(*volume_);
      open_shelf();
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

void Writer::write_waiting(bool may_defer) {
  for (const Name name : std::exchange(writes_, {})) {
    const std::optional<Unwritten> unwritten = shelf_.directory.find_unwritten(name);
    if (!unwritten) continue;
    if (may_defer && !shelf_.is_behind() && unwritten->entry->awaits_forms() &&
        Time::clock::now() < unwritten->since + patience_with_forms) {
      writes_.push_back(name);
    } else {
      write(*unwritten);
    }
  }
  // Those that are still in memory now count against its limit.
  shelf_.store.note_growth();
}

void Writer::write(const Unwritten& unwritten) {
  // So that the purges which it has met are placed before it.
  if (unwritten.purges_seen > shelf_.purges_met) sweeper_->follow();
  const cache::Entry& entry = *unwritten.entry;
  const auto times = shelf_.store.purges().apply_since(unwritten.purges_seen,
                                                       entry.answer().traits(unwritten.key), entry.freshness);
  bool is_written = false;
  try {
    if (times && Time::clock::now() >= next_try_) is_written = volume_->write(unwritten, *times);
  } catch (const std::system_error& error) {
    ++shelf_.counts.failures;
    next_try_ = Time::clock::now() + pause_after_failed_write;
    observe::log_warning("disk write", concat(shelf_.settings.name(), " cannot be written: ", error.what(),
                                              "; going on with the pages that it has"));
  }
  if (is_written) return;
  shelf_.directory.drop_unwritten(unwritten.name, entry);
  // Or a start would bring back the copy that this one replaced.
  if (const auto spot = shelf_.directory.find(unwritten.name); spot && spot->is_outdated)
    volume_->remove(spot->place);
}

void Writer::save_some() {
  constexpr size_t end = cache::Store::shard_count;
  if (next_shard_ == end && Time::clock::now() < next_save_) return;
  if (next_shard_ == end) next_shard_ = 0;
  for (const Name name : intake_.save_shard(next_shard_++)) {
    if (const std::optional<Unwritten> unwritten = shelf_.directory.find_unwritten(name)) write(*unwritten);
  }
  if (next_shard_ < end) return;
  commit();
  ++shelf_.counts.saves;
  next_save_ = Time::clock::now() + shelf_.settings.interval;
}

void Writer::commit() {
  sweeper_->write_down();
  volume_->commit();
  committed_through_ = shelf_.purges_met;
}

void Writer::answer_confirmations(bool is_last) {
  tier::Receipt receipt;
  if (!volume_ && !secure_purges()) receipt.danger = danger;
  std::erase_if(confirmations_, [&](const Agenda::Confirmation& each) {
    if (volume_) {
      const bool may_wait = !is_last && Time::clock::now() < each.asked_at + patience_with_sweep;
      if (each.number > committed_through_ || (may_wait && !sweeper_->is_swept(each.number))) return false;
      receipt.entries_on_disk = sweeper_->count_of(each.number);
    }
    return each.done(receipt), true;
  });
}

}  // namespace herdless::disk
