#pragma once

#include <thread>

#include "tier/disk/writer/restore.hpp"
#include "tier/disk/writer/sweeper.hpp"
#include "tier/disk/writer/write_policy.hpp"

namespace herdless::disk {

// The one thread that changes the disk's folder. If anything goes wrong there, the tier is switched off and
// tried again later.
class Writer {
 public:
  static constexpr std::string_view danger = "purged from memory, but not yet from the disk";

  // Throws InUse. A successor leaves the folder alone until the queue's take_over().
  Writer(SharedState& shared, WritePolicy& write_policy, std::shared_ptr<const policy::Routes> routes,
         bool is_successor);
  ~Writer() { stop(true); }

  // A writer that releases the folder to another process does not save first. The copies can still be read.
  void stop(bool saves);

 private:
  enum class Stage { index, tags, snapshots, preload, running };

  void run();
  Time next_turn() const;
  void take_turn(const WorkQueue::Work& work);
  void load_some();
  void follow_purges();
  void write_waiting(bool may_defer);
  void write(const Unwritten& unwritten);
  void save_some();
  void commit();
  void answer_confirmations(bool is_last);

  // failure.cpp defines these.
  // Runs the work, and switches the tier off if it throws.
  void guarded(const std::function<void()>& work);
  void hold_folder();
  void open();
  void switch_off(std::string_view why, bool is_damaged);
  bool free_some_room();
  // While the tier is off, this records the purges in another way. False means that a start could undo one.
  bool record_missed_purges();

  SharedState& shared_;
  WritePolicy& write_policy_;
  std::shared_ptr<const policy::Routes> routes_;
  cache::Charge index_charge_{shared_.store.memory()};

  std::optional<cache::PurgeLog::Follower> follower_{shared_.store.purges()};
  std::vector<cache::PurgeLog::Item> uncommitted_;  // taken from the log, and not yet on the disk
  std::string bookmark_;                            // the fleet's, as of those purges
  std::optional<Folder> folder_;
  std::optional<Restore> restore_;
  std::optional<Volume> volume_;
  std::optional<Sweeper> sweeper_;
  std::atomic<Stage> stage_{Stage::index};
  std::deque<CopyId> writes_;
  size_t deferred_ = 0;  // how many of those wait for their compressed forms
  std::vector<WorkQueue::Confirmation> confirmations_;
  uint64_t committed_through_ = 0;                 // in the store's purge log
  size_t next_shard_ = cache::Store::shard_count;  // the next that a save will write
  bool is_foreign_ = false;  // the index file is another program's, so no page of ours is there to purge
  bool has_just_opened_ = false;
  bool has_started_ = false;
  bool was_damaged_ = false;
  // These are on the real clock.
  Time next_save_ = Time::clock::now() + shared_.plan.save_interval;
  Time next_check_;
  Time next_try_;  // when to try again to open or to write

  std::thread thread_;
};

}  // namespace herdless::disk
