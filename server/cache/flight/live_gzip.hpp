#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "cache/object/body.hpp"

namespace herdless::cache {

class Deflater;

// Compresses a flight's body once, as it comes: the foremost reader compresses the next block for all.
// Each reader keeps its position in the plain body, so the flight is paced as usual. It is thread-safe.
class LiveGzip {
 public:
  // A worker compresses this much in under a millisecond.
  static constexpr size_t block_size = size_t{32} << 10U;

  struct Block {
    uint64_t plain_end = 0;
    BodyPtr body;  // null if the flight has broken, or has nothing yet
    bool last = false;
  };

  LiveGzip();
  ~LiveGzip();

  bool has_begun() const { return has_begun_.load(); }
  // A reader calls this before it reads. It returns false if there is no memory to spare.
  bool begin(Memory& memory, std::string_view client);

  // The block that follows `plain_start`. If nobody has made it, `read_plain` is called for up to block_size
  // bytes, and gives nothing where there are none.
  struct Plain {
    std::string text;
    bool last;
  };
  Block block_at(uint64_t plain_start, const std::function<std::optional<Plain>()>& read_plain);
  // Frees what no reader needs any more.
  void release_before(uint64_t position);

 private:
  std::atomic<bool> has_begun_{false};
  std::mutex mutex_;  // guards all below
  Memory* memory_ = nullptr;
  std::unique_ptr<Deflater> deflater_;  // until the end
  std::optional<Charge> charge_;        // for the deflater
  Reservation room_;                    // for the deflater and the blocks
  std::map<uint64_t, Block> blocks_;    // by where they start in the plain body
};

}  // namespace herdless::cache
