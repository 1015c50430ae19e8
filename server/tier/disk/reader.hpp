#pragma once

#include <any>

#include "cache/job_thread.hpp"
#include "tier/disk/index/frame.hpp"
#include "tier/disk/index/shared_state.hpp"

namespace herdless::disk {

// Reads for the workers, which must never wait for the disk. Bytes that are not in the page cache are read on
// this class's threads, once for all the requests that want them. Thread-safe.
class SegmentReader {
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

  explicit SegmentReader(SharedState& shared) : shared_(shared) {}

  // Each of these gives null if the copy is damaged, or if the disk takes too long. The first also gives null
  // for another page's copy.
  Task<cache::EntryPtr> read_entry(const Wanted& wanted, CopyInfo info);
  // Verifies the whole frame, and gives its bytes up to the body.
  Task<Text> read_start(net::Loop& loop, const SegmentPtr& segment, const CopyInfo& info);
  // Reads part of a verified frame, for a response that has begun.
  Task<Text> read_piece(net::Loop& loop, SegmentPtr segment, Position position, size_t size);

 private:
  enum class Kind { entry, start, piece };
  using JobId = std::tuple<Kind, Position, size_t>;
  using Job = std::function<std::any()>;

  cache::EntryPtr entry_in(std::string_view bytes, const CopyInfo& info, std::string_view key,
                           const policy::Route& route, cache::Body::Place place);
  void note_damage(const CopyInfo& info);
  // `Value` is the type of the job's result.
  template <typename Value>
  Task<Value> run_on_thread(net::Loop& loop, JobId id, Job job);
  // False means that the disk is stuck or too far behind.
  bool add_job(const JobId& id, const Job& job, std::function<void(std::any)> done);

  SharedState& shared_;

  std::mutex mutex_;  // guards the next three
  std::map<JobId, std::vector<std::function<void(std::any)>>> jobs_;
  Time last_progress_;
  std::array<size_t, 8> queued_{};  // for each thread
  std::array<cache::JobThread, 8> threads_;
};

}  // namespace herdless::disk
