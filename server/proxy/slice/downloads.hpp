#pragma once

#include <map>
#include <mutex>

#include "cache/flight/broadcast.hpp"
#include "cache/object/outline.hpp"

namespace herdless::proxy {

// The answers of origins that are being cut into slices, and who waits for which. Finding a slice's download
// or starting one is one atomic step. Thread-safe; its lock comes before a shard's.
class Downloads {
 public:
  // Why a download did not bring a slice, as the status of that slice's broadcast. Any other is an error's.
  enum Ending : int {
    try_again = 1,
    changed,  // the origin has another version
    refused,  // perhaps because of who asked
  };

  // One answer. Its fields are guarded by the lock of Downloads.
  class Download {
   public:
    // Those who want more of it hold a copy.
    const std::shared_ptr<const int> interest = std::make_shared<int>();
    std::atomic<bool> has_answer{false};
    std::atomic<Duration> retry_after{};  // as the origin said with its failure
    size_t follower_count() const { return static_cast<size_t>(interest.use_count() - 1); }

   private:
    friend class Downloads;
    uint64_t file = 0;
    uint64_t next = 0;
    uint64_t end = 0;
    uint64_t wanted = 0;
    bool is_paced = false;  // it is long, and stays just ahead of its readers
    bool is_whole = false;
    bool is_only_way = false;  // since the origin ignores ranges
    std::map<uint64_t, std::shared_ptr<cache::Broadcast>> slices;
    cache::Waker wake;
  };
  using DownloadPtr = std::shared_ptr<Download>;

  struct Failure {
    int status = 0;  // or an Ending
    policy::Reason reason = policy::Reason::none;
    Duration retry_after{};
  };
  struct Seat {
    std::optional<cache::Reader> reader;  // none if the slice has just arrived, or with a failure
    std::shared_ptr<const int> interest;
    DownloadPtr joined;
    DownloadPtr started;  // for the caller to run, from the slice up to `end`
    uint64_t end = 0;
    Failure failure;
  };
  struct Wish {
    uint64_t slice;
    size_t max_waiters;
    Time now;
    std::function<bool()> has_come;
    std::function<uint64_t()> end;  // of a new download
  };
  Seat join(const cache::Outline& file, const Wish& wish);
  // Says that a reader has got to this slice. Gives its interest in the paced download that is near, if any.
  std::shared_ptr<const int> approach(const cache::Outline& file, uint64_t slice);

  // The rest is for a download's own task.
  DownloadPtr add_whole(const cache::Outline& file);
  // The origin has answered a range with the whole file. False if another download will get there sooner.
  bool make_whole(Download& download, const cache::Outline& file);
  // Null while it is far enough ahead of its readers, and `wake` is called when it no longer is. With
  // `finishes_alone`, one whose origin ignores ranges does not wait for readers.
  std::shared_ptr<cache::Broadcast> next_slice(Download& download, bool finishes_alone, cache::Waker wake);
  void advance(Download& download);
  // Tells those who still wait.
  void remove(const DownloadPtr& download, const Failure& failure);
  // As for a page, a file whose ranges keep failing is left alone for a while.
  void note_failure(const cache::Outline& file, const Failure& failure, Time now, Random& random);
  void note_success(const cache::Outline& file);

 private:
  static std::shared_ptr<cache::Broadcast> slice_of(Download& download, uint64_t slice);
  static void want(Download& download, uint64_t slice);

  struct Pause {
    int failures = 0;
    Time until;
    Failure failure;
  };

  std::mutex mutex_;
  std::map<uint64_t, Pause> pauses_;  // by file
  std::multimap<uint64_t, DownloadPtr> by_file_;
};

}  // namespace herdless::proxy
