// The part of Writer that opens the folder, and switches the tier off when it fails.

#include <unistd.h>

#include "observe/log.hpp"
#include "tier/disk/writer/writer.hpp"

namespace herdless::disk {
namespace {

constexpr Duration longest_pause = 5s;
constexpr size_t most_uncommitted_purges = 50'000;

}  // namespace

void Writer::guarded(const std::function<void()>& work) {
  const auto yield_to_other_process = [&](const std::string& text) {
    if (!has_started_) throw InUse(concat(shared_.plan.key, ": ", text));
    give_up(text, false);
    folder_.reset();
  };
  try {
    work();
  } catch (const InUse& error) {
    yield_to_other_process(error.what());
  } catch (const NotOurs& error) {
    // Release 0.1.0 set such a file aside.
    give_up(error.what(), shared_.plan.index_is_snapshot());
    is_foreign_ = !volume_;
  } catch (const SQLite::Exception& error) {
    // Release 0.1.0 locks its file, and no folder.
    if (error.getErrorCode() == SQLITE_BUSY)
      return yield_to_other_process("another process is using " + shared_.plan.snapshot);
    give_up(error.what(), sql::says_damaged(error));
    if (error.getErrorCode() == SQLITE_FULL && free_some_room()) guarded([this] { open(); });
  } catch (const std::exception& error) {
    give_up(error.what(), false);
  }
}

void Writer::hold_folder() {
  if (folder_ && !folder_->is_in_place()) {
    // The old folder would miss all later purges, and somebody might put it back.
    if (folder_->empty())
      observe::log_error(shared_.plan.name + " is no longer where it was, so the pages there are deleted");
    folder_.reset();
  }
  if (!folder_) folder_.emplace(shared_.plan);
}

void Writer::open() {
  if (!std::exchange(has_tried_, true)) shared_.opening_since = Time::clock::now();
  next_try_ = {};
  hold_folder();
  is_foreign_ = false;
  has_just_opened_ = true;
  restore_.make_way();
  shared_.is_migrating = restore_.has_earlier_files();
  stage_ = Stage::index;
  sweeper_.emplace(shared_, volume_.emplace(shared_, *folder_, clocks_));
  set_state(SharedState::State::opening);
}

void Writer::check_folder() {
  if (!folder_->is_in_place() || access(shared_.plan.index_file.c_str(), F_OK) != 0)
    throw std::runtime_error("it has vanished");
}

void Writer::give_up(std::string_view why, bool is_damaged) {
  set_state(SharedState::State::off);
  sweeper_.reset();
  volume_.reset();
  writes_.clear();
  deferred_ = 0;
  discarded_.clear();
  shared_.index.clear();
  shared_.segments.clear();
  shared_.is_full = false;
  shared_.counts.bytes = 0;
  ++shared_.counts.failures;
  const Plan& plan = shared_.plan;
  next_try_ = Time::clock::now() + std::min(longest_pause, plan.save_interval);
  if (!is_damaged) {
    return observe::log_warning("disk failure", concat(plan.name, " cannot be written: ", why,
                                                       "; going on without it until the next try"));
  }
  std::string text = concat(plan.name, " cannot be read: ", why, "; starting cold");
  try {
    // A disk's index is not kept, since it may be large and would count against no limit.
    if (plan.index_is_snapshot())
      text += ", with the file set aside as " + set_aside(plan.snapshot, plan.snapshot);
  } catch (const std::system_error& error) {
    append(text, ", and ", error.what());
  }
  observe::log_error(text);
  // It retries at once only one time, or a disk that damages every write would keep this thread busy.
  if (folder_->empty() && !std::exchange(was_damaged_, true)) guarded([this] { open(); });
}

// The index needs only a little, and the oldest pages are a small price for all the others.
bool Writer::free_some_room() {
  const std::vector<uint32_t> segments = folder_->segments();
  shared_.segments.close_unused();
  try {
    for (size_t i = 0; i < segments.size() && i <= segments.size() / 16; ++i)
      folder_->delete_segment(segments[i]);
  } catch (const std::system_error&) {
    return false;
  }
  return !segments.empty();
}

bool Writer::secure_purges() {
  if (uncommitted_.size() > most_uncommitted_purges) {
    observe::log_warning("missed purges",
                         shared_.plan.name + " has missed purges, so its older pages count as soft-purged");
    uncommitted_.assign(1, {.order = {cache::Purge::Scope::all, "", true}, .at = uncommitted_.back().at});
  }
  try {
    if (!is_foreign_ && !uncommitted_.empty()) {
      std::vector<cache::Purge> orders(uncommitted_.size());
      std::ranges::transform(uncommitted_, orders.begin(), &cache::PurgeLog::Item::order);
      hold_folder();
      folder_->add_missed_purges(orders);
    }
  } catch (const std::exception&) {
    return false;
  }
  uncommitted_ = {};
  return true;
}

void Writer::set_state(SharedState::State state) {
  shared_.state = state;
  if (state != SharedState::State::opening) on_open_();
}

}  // namespace herdless::disk
