#pragma once

#include <future>
#include <thread>

#include "tier/disk/writer/intake.hpp"
#include "tier/disk/writer/restore.hpp"
#include "tier/disk/writer/sweeper.hpp"

namespace herdless::disk {

// The thread that changes a folder. Whatever goes wrong there costs the tier, which is tried again later.
class Writer {
 public:
  static constexpr std::string_view danger = "purged from memory, but not yet from the disk";

  // Throws InUse, unless the agenda awaits the folder. `on_open` is called each time that the shelf is no
  // longer opening.
  Writer(Shelf& shelf, Agenda& agenda, Intake& intake, Restore restore, Clocks clocks,
         std::function<void()> on_open);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  // Saves once more.
  ~Writer() { stop(false); }

  // Without that save if it releases the folder to another process. The shelf can still be read.
  void stop(bool releases);

 private:
  enum class Stage { spots, tags, earlier_files, memory, running };

  void run();
  Time next_turn() const;
  void take_turn(const Agenda::Work& work);
  void load_some();
  void write_waiting(bool may_defer);
  void write(const Unwritten& unwritten);
  void save_some();
  void commit();
  void answer_confirmations(bool is_last);

  // disk/keeper/failure.cpp has these.
  // Runs it, and gives the folder up if it throws.
  void guarded(const std::function<void()>& work);
  void open();
  void check_folder();
  void give_up(std::string_view why, bool is_damaged);
  bool free_some_room();
  // Whether no purged page could come back at a start.
  bool secure_purges();
  void set_state(Shelf::State state);

  Shelf& shelf_;
  Agenda& agenda_;
  Intake& intake_;
  Restore restore_;
  Clocks clocks_;
  std::function<void()> on_open_;
  cache::Charge directory_charge_{shelf_.store.memory()};

  std::optional<Folder> folder_;
  std::optional<Volume> volume_;
  std::optional<Sweeper> sweeper_;
  Stage stage_ = Stage::spots;
  std::vector<Name> writes_;
  std::vector<Name> doomed_;
  std::vector<Agenda::Confirmation> confirmations_;
  uint64_t committed_through_ = 0;                 // in the store's purge log
  size_t next_shard_ = cache::Store::shard_count;  // of a save
  bool is_emptied_ = false;                        // since it was last open
  bool has_started_ = false;
  bool has_tried_ = false;
  bool was_damaged_ = false;
  // On the real clock.
  Time next_save_ = Time::clock::now() + shelf_.settings.interval;
  Time next_check_;
  Time next_try_;  // to open, or to write

  std::promise<void> restored_;
  std::once_flag is_restored_;
  std::thread thread_;
};

}  // namespace herdless::disk
