#pragma once

#include "cache/job_thread.hpp"
#include "net/loop.hpp"
#include "tier/disk/index/frame.hpp"
#include "tier/disk/index/shared_state.hpp"

namespace herdless::disk {

// Reads for the workers, which must never wait for the disk. Bytes that are not in the page cache are read on
// this class's threads, once for all the requests that want them. Thread-safe.
class Reader {
 public:
  // A worker reads no larger frame itself, and sends none straight from a segment.
  static constexpr size_t largest_at_once = size_t{260} << 10U;

  using Text = std::shared_ptr<const std::string>;
  // The page that an entry is wanted for.
  struct Wanted {
    net::Loop& loop;
    std::string_view key;
    const policy::Route& route;
    const std::shared_ptr<const void>& route_owner;
    cache::Body::Place place = cache::Body::Place::best;
  };

  // `on_damage` may be called on any thread.
  Reader(SharedState& shared, std::function<void(const CopyInfo&)> on_damage)
      : shared_(shared), on_damage_(std::move(on_damage)) {}

  // Waits, for a bounded time, while the index is being loaded.
  Task<> await_index(net::Loop& loop, Duration patience);
  void note_open();

  // Each of these gives null if the copy is damaged, or if the disk takes too long.
  // This one also gives null for another page's copy.
  Task<cache::EntryPtr> read_entry(const Wanted& wanted, CopyInfo info);
  // Verifies the whole frame, and gives its bytes up to the body.
  Task<Text> read_start(net::Loop& loop, SegmentPtr segment, CopyInfo info);
  // Reads part of a verified frame, for a response that has begun.
  Task<Text> read_piece(net::Loop& loop, SegmentPtr segment, Position position, size_t size);

 private:
  struct Result {
    cache::EntryPtr entry = nullptr;
    Text text = nullptr;
  };
  enum class Kind { entry, start, piece };
  using JobId = std::tuple<Kind, Position, size_t>;

  cache::EntryPtr entry_in(std::string_view bytes, const CopyInfo& info, std::string_view key,
                           const policy::Route& route, cache::Body::Place place);
  Task<Result> run_on_thread(net::Loop& loop, JobId id, const std::function<Result()>& job);
  // False means that the disk is stuck or too far behind.
  bool add_job(const JobId& id, const std::function<Result()>& job, std::function<void(Result)> done);

  SharedState& shared_;
  std::function<void(const CopyInfo&)> on_damage_;

  std::mutex mutex_;  // guards the next four
  std::vector<std::function<void()>> awaiting_index_;
  std::map<JobId, std::vector<std::function<void(Result)>>> jobs_;
  Time last_progress_;
  std::array<size_t, 8> queued_{};  // for each thread
  std::array<cache::JobThread, 8> threads_;
};

}  // namespace herdless::disk
