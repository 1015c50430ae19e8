// The part of Writer that opens the folder, and gives it up.

#include <unistd.h>

#include "observe/log.hpp"
#include "tier/disk/writer/writer.hpp"

namespace herdless::disk {
namespace {

constexpr Duration longest_pause = 5s;

}  // namespace

void Writer::guarded(const std::function<void()>& work) {
  const auto meet_other_process = [&](const std::string& text) {
    const std::string_view setting = shelf_.settings.is_snapshot() ? "cache.snapshot: " : "cache.disk: ";
    if (!has_started_) throw InUse(concat(setting, text));
    give_up(text, false);
    folder_.reset();
  };
  try {
    work();
  } catch (const InUse& error) {
    meet_other_process(error.what());
  } catch (const NotOurs& error) {
    // Release 0.1.0 set such a file aside.
    give_up(error.what(), shelf_.settings.is_snapshot());
    is_emptied_ = !volume_;
  } catch (const SQLite::Exception& error) {
    // Release 0.1.0 locks its file, and no folder.
    if (error.getErrorCode() == SQLITE_BUSY)
      return meet_other_process("another process is using " + shelf_.settings.snapshot);
    give_up(error.what(), sql::says_damaged(error));
    if (error.getErrorCode() == SQLITE_FULL && free_some_room()) guarded([this] { open(); });
  } catch (const std::exception& error) {
    give_up(error.what(), false);
  }
}

void Writer::open() {
  if (!std::exchange(has_tried_, true)) shelf_.opening_since = Time::clock::now();
  next_try_ = {};
  if (folder_ && !folder_->is_in_place()) {
    // It would miss the purges from now on, and may be put back.
    if (folder_->empty())
      observe::log_error(shelf_.settings.name() +
                         " is no longer where it was, so the pages there are deleted");
    folder_.reset();
  }
  if (!folder_) folder_.emplace(shelf_.settings);
  is_emptied_ = false;
  restore_.make_way();
  shelf_.is_migrating = restore_.has_earlier_files();
  stage_ = Stage::spots;
  shelf_.purges_met = committed_through_;
  sweeper_.emplace(shelf_, volume_.emplace(shelf_, *folder_, clocks_));
  set_state(Shelf::State::opening);
}

void Writer::check_folder() {
  if (!folder_->is_in_place() || access(shelf_.settings.index_file().c_str(), F_OK) != 0)
    throw std::runtime_error("it has vanished");
}

void Writer::give_up(std::string_view why, bool is_damaged) {
  set_state(Shelf::State::off);
  sweeper_.reset();
  volume_.reset();
  writes_.clear();
  doomed_.clear();
  shelf_.directory.clear();
  shelf_.segments.clear();
  shelf_.is_full = false;
  shelf_.counts.bytes = 0;
  ++shelf_.counts.failures;
  const Settings& settings = shelf_.settings;
  next_try_ = Time::clock::now() + std::min(longest_pause, settings.interval);
  if (!is_damaged) {
    return observe::log_warning("disk failure", concat(settings.name(), " cannot be written: ", why,
                                                       "; going on without it until the next try"));
  }
  std::string text = concat(settings.name(), " cannot be read: ", why, "; starting cold");
  try {
    // A tier's index may be large, and would count against nothing.
    if (settings.is_snapshot())
      text += ", with the file set aside as " + set_aside(settings.snapshot, settings.snapshot);
  } catch (const std::system_error& error) {
    append(text, ", and ", error.what());
  }
  observe::log_error(text);
  // Once, or a disk that spoils all that it is given would keep this thread busy.
  if (folder_->empty() && !std::exchange(was_damaged_, true)) guarded([this] { open(); });
}

// The index needs only a little, and the oldest pages are a small price for all the others.
bool Writer::free_some_room() {
  const std::vector<uint32_t> segments = folder_->segments();
  shelf_.segments.close_unused();
  try {
    for (size_t i = 0; i < segments.size() && i <= segments.size() / 16; ++i)
      folder_->delete_segment(segments[i]);
  } catch (const std::system_error&) {
    return false;
  }
  return !segments.empty();
}

bool Writer::secure_purges() {
  const uint64_t head = shelf_.store.purges().head();
  if (!is_emptied_ && committed_through_ < head) {
    try {
      if (!folder_) folder_.emplace(shelf_.settings);
      is_emptied_ = folder_->empty() && restore_.remove_earlier_files();
      if (is_emptied_)
        observe::log_error(shelf_.settings.name() + " could not take a purge, so its pages are deleted");
    } catch (const std::exception&) {
      return false;
    }
  }
  return is_emptied_ || committed_through_ >= head;
}

void Writer::set_state(Shelf::State state) {
  shelf_.state = state;
  if (state != Shelf::State::opening) on_open_();
}

}  // namespace herdless::disk
