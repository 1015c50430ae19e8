// The part of Writer that opens the folder, and switches the tier off when it fails.

#include "observe/log.hpp"
#include "tier/disk/writer/writer.hpp"

namespace herdless::disk {
namespace {

constexpr Duration longest_pause = 5s;
constexpr size_t most_uncommitted_purges = 50'000;

}  // namespace

void Writer::guarded(const std::function<void()>& work) {
  try {
    work();
  } catch (const InUse& error) {
    if (!has_started_) throw;
    switch_off(error.what(), false);
  } catch (const ForeignFile& error) {
    // Such a file may be renamed, but never deleted.
    switch_off(error.what(), shared_.plan.keeps_bad_index);
    is_foreign_ = !volume_;
  } catch (const SQLite::Exception& error) {
    switch_off(error.what(), sql::says_damaged(error));
    if (error.getErrorCode() == SQLITE_FULL && free_some_room()) guarded([this] { open(); });
  } catch (const std::exception& error) {
    switch_off(error.what(), false);
  }
}

void Writer::hold_folder() {
  if (folder_ && !folder_->is_in_place()) {
    // The old folder would miss all later purges, and somebody might put it back.
    if (folder_->delete_files())
      observe::log_error(shared_.plan.name + " is no longer where it was, so the pages there are deleted");
    folder_.reset();
  }
  if (!folder_) folder_.emplace(shared_.plan);
}

void Writer::open() {
  shared_.opening_since = std::min(shared_.opening_since.load(), Time::clock::now());
  next_try_ = {};
  hold_folder();
  is_foreign_ = false;
  has_just_opened_ = true;
  restore_.emplace(shared_, *routes_);
  stage_ = Stage::index;
  sweeper_.emplace(shared_, volume_.emplace(shared_, *folder_));
  shared_.set_state(State::opening);
}

void Writer::switch_off(std::string_view why, bool is_damaged) {
  shared_.set_state(State::off);
  sweeper_.reset();
  volume_.reset();
  writes_.clear();
  deferred_ = 0;
  shared_.index.clear();
  shared_.segments.clear();
  shared_.is_full = false;
  shared_.bytes = 0;
  ++shared_.counts.failures;
  const Plan& plan = shared_.plan;
  next_try_ = Time::clock::now() + std::min(longest_pause, plan.save_interval);
  if (!is_damaged) {
    return observe::log_warning("disk failure", concat(plan.name, " cannot be written: ", why,
                                                       "; going on without it until the next try"));
  }
  std::string text = concat(plan.name, " cannot be read: ", why, "; starting cold");
  try {
    const std::string index = plan.index_path();
    if (plan.keeps_bad_index) text += ", with the file set aside as " + set_aside(index, index);
  } catch (const std::system_error& error) {
    append(text, ", and ", error.what());
  }
  observe::log_error(text);
  // It retries at once only one time, or a disk that damages every write would keep this thread busy.
  if (folder_->delete_files() && !std::exchange(was_damaged_, true)) guarded([this] { open(); });
}

// Deletes the oldest segments, since all the pages are lost unless the index can be written.
bool Writer::free_some_room() {
  const std::vector<uint32_t> segments = folder_->segments();
  shared_.segments.close_unused();
  for (size_t i = 0; i < segments.size() && i <= segments.size() / 16; ++i) {
    if (!folder_->delete_segment(segments[i])) return false;
  }
  return !segments.empty();
}

bool Writer::record_missed_purges() {
  if (uncommitted_.size() > most_uncommitted_purges) {
    observe::log_warning("missed purges",
                         shared_.plan.name + " has missed purges, so its older pages count as soft-purged");
    uncommitted_.assign(1, {.order = {cache::Purge::Scope::all, "", true}, .at = uncommitted_.back().at});
  }
  try {
    if (!is_foreign_ && !uncommitted_.empty()) {
      hold_folder();
      folder_->add_missed_purges(uncommitted_);
    }
  } catch (const std::exception&) {
    return false;
  }
  uncommitted_ = {};
  return true;
}

}  // namespace herdless::disk
