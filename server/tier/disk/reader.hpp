#pragma once

#include "cache/job_thread.hpp"
#include "net/loop.hpp"
#include "tier/disk/index/frame.hpp"
#include "tier/disk/index/shelf.hpp"

namespace herdless::disk {

// Reads copies for workers, which never wait for the disk: what is not in the page cache is read on threads
// of its own, once for all who want it. Thread-safe.
class Reader {
 public:
  // No more is read on a worker, or sent straight from a segment.
  static constexpr size_t largest_at_once = size_t{260} << 10U;

  struct Subrequest {
    net::Loop& loop;
    std::string_view key;
    std::shared_ptr<const policy::Route> route;
    cache::Body::Place place = cache::Body::Place::best;
  };

  // `on_damage` may be called on any thread.
  Reader(Shelf& shelf, std::function<void(const Spot&)> on_damage)
      : shelf_(shelf), on_damage_(std::move(on_damage)) {}

  // Waits, for a bounded time, while the index is being loaded.
  Task<> await_shelf(net::Loop& loop, Duration patience);
  void note_open();

  // Nothing if it is damaged or another page's, or if the disk takes too long.
  Task<cache::EntryPtr> read(const Subrequest& subrequest, Spot spot);

 private:
  using Done = std::function<void(cache::EntryPtr)>;

  cache::EntryPtr entry_in(std::string_view bytes, const Spot& spot, std::string_view key,
                           const policy::Route& route, cache::Body::Place place);
  // False if the disk is stuck, or too far behind.
  bool ask_thread(const Subrequest& subrequest, const Spot& spot, SegmentPtr segment, Done done);
  void skip();

  Shelf& shelf_;
  std::function<void(const Spot&)> on_damage_;

  std::mutex mutex_;  // guards the next four
  std::vector<std::function<void()>> awaiting_shelf_;
  std::map<Place, std::vector<Done>> reads_;
  Time last_progress_;
  std::array<size_t, 8> queued_{};  // for each thread
  std::array<cache::JobThread, 8> threads_;
};

}  // namespace herdless::disk
