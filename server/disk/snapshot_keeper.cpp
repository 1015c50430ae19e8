#include "disk/snapshot_keeper.hpp"

#include <filesystem>

#include "net/mailbox.hpp"
#include "observe/log.hpp"

namespace herdless::disk {

// Between two writes of purges that nobody waits for, so that a site's POSTs do not keep the disk busy.
constexpr Duration rest_between_purges = 20ms;

void check_snapshot_path(const std::string& path) {
  const std::filesystem::path file = std::filesystem::absolute(path);
  if (!is_directory(file.parent_path()) || (exists(file) && !is_regular_file(file))) {
    throw std::runtime_error(concat("cache.snapshot: ", path, " must be a file in a folder that exists"));
  }
}

SnapshotKeeper::SnapshotKeeper(SnapshotSettings settings, cache::Store& store, const policy::Routes* routes,
                               Snapshot::Clock clock)
    : settings_(std::move(settings)),
      store_(store),
      clock_(std::move(clock)),
      hold_(routes != nullptr ? Hold::held : Hold::awaited) {
  check_snapshot_path(settings_.path);
  if (routes != nullptr) load(*routes);
  thread_ = std::thread([this, is_loaded = routes != nullptr] {
    if (is_loaded || await_file()) run();
    snapshot_.reset();
    const std::lock_guard lock(mutex_);
    hold_ = Hold::released;
    // The file is another process's now, which has been told of them.
    for (const auto& done : std::exchange(waiting_, {})) done(true);
  });
}

SnapshotKeeper::~SnapshotKeeper() {
  stop(true);
}

void SnapshotKeeper::release() {
  stop(false);
}

void SnapshotKeeper::stop(bool saves) {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (!saves) hold_ = Hold::released;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void SnapshotKeeper::take_over() {
  const std::lock_guard lock(mutex_);
  if (hold_ == Hold::awaited) hold_ = Hold::held;
  changed_.notify_one();
}

bool SnapshotKeeper::await_file() {
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return hold_ != Hold::awaited || stopping_; });
    if (hold_ != Hold::held) return false;
    has_purges_ = true;
  }
  try {
    snapshot_.emplace(settings_.path, store_, clock_).adopt();
  } catch (const SQLite::Exception& error) {
    if (!Snapshot::says_in_use(error)) return give_up_file(error.what()), true;
    observe::log_error(concat("going on without a snapshot: another process is using ", settings_.path));
    return false;
  }
  return true;
}

void SnapshotKeeper::load(const policy::Routes& routes) {
  const std::string& path = settings_.path;
  try {
    const auto loaded = snapshot_.emplace(path, store_, clock_).load(routes);
    observe::log_info(
        concat("snapshot ", path, ": ", loaded.restored, " entries restored, ", loaded.dropped, " dropped"));
  } catch (const SQLite::Exception& error) {
    snapshot_.reset();
    if (Snapshot::says_in_use(error))
      throw std::runtime_error(concat("cache.snapshot: another process is using ", path));
    if (!Snapshot::says_damaged(error)) return give_up_file(error.what());
    cache::purge(store_, {}, clock_().steady);
    observe::log_error(concat("snapshot ", path, " cannot be read: ", error.what(),
                              "; starting cold, with the file set aside as ", Snapshot::set_aside(path)));
  }
}

Task<tier::Receipt> SnapshotKeeper::confirm_purges(net::Loop& loop, uint64_t) {
  net::Mailbox<bool> logged(loop);
  ask_to_log_purges(logged.sender());
  const bool outlasts_a_crash = co_await logged.receive(net::now() + 30s);
  tier::Receipt receipt;
  if (!outlasts_a_crash) receipt.danger = "purged from memory, but not yet from the snapshot";
  co_return receipt;
}

void SnapshotKeeper::ask_to_log_purges(std::function<void(bool)> done) {
  const std::lock_guard lock(mutex_);
  if (hold_ == Hold::released && done) return done(true);
  if (std::exchange(has_purges_, true) && !done) return;
  if (done) waiting_.push_back(std::move(done));
  changed_.notify_one();
}

void SnapshotKeeper::run() {
  Time next_save = Time::clock::now() + settings_.interval;
  for (bool last = false; !last;) {
    bool is_released = false;
    {
      std::unique_lock lock(mutex_);
      changed_.wait_until(lock, std::min(next_save, Time::clock::now() + rest_between_purges),
                          [&] { return stopping_ || !waiting_.empty(); });
      changed_.wait_until(lock, next_save, [&] { return stopping_ || has_purges_; });
      last = stopping_;
      is_released = hold_ == Hold::released;
    }
    try {
      log_pending_purges();
      if (is_released || (!last && Time::clock::now() < next_save)) continue;
      if (!snapshot_ && !Snapshot::remove(settings_.path))
        throw std::runtime_error("the old file cannot be removed");
      if (!snapshot_) snapshot_.emplace(settings_.path, store_, clock_);
      snapshot_->save([this] { log_pending_purges(); });
      ++saves_;
    } catch (const std::exception& error) {
      give_up_file(error.what());
    }
    next_save = Time::clock::now() + settings_.interval;
  }
}

void SnapshotKeeper::log_pending_purges() {
  std::unique_lock lock(mutex_);
  const bool has_purges = std::exchange(has_purges_, false);
  const auto waiting = std::exchange(waiting_, {});
  lock.unlock();
  if (!has_purges) return;
  // A file that cannot take a purge must not be there at the next start.
  const auto answer = [&](bool logged) {
    const bool safe = logged || Snapshot::remove(settings_.path);
    for (const auto& done : waiting) done(safe);
  };
  try {
    if (snapshot_) snapshot_->log_purges();
  } catch (const SQLite::Exception&) {
    answer(false);
    throw;
  }
  answer(snapshot_.has_value());
}

void SnapshotKeeper::give_up_file(std::string_view why) {
  snapshot_.reset();
  Snapshot::remove(settings_.path);
  ++failures_;
  observe::log_error(concat("snapshot ", settings_.path, " cannot be written: ", why,
                            "; going on without it until the next try"));
}

}  // namespace herdless::disk
