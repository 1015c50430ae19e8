#include "proxy/client/tier_read.hpp"

#include "proxy/client/reply.hpp"
#include "tier/read.hpp"

namespace herdless::proxy {
namespace {

// The compressor is asked whether it has time for a body of this size.
constexpr size_t usual_largest_body = size_t{256} << 10U;

class TierStream final : public Stream {
 public:
  explicit TierStream(const tier::Copy& copy) : copy_(copy) {}

  void seek(uint64_t offset) override { offset_ = offset; }
  Piece take() override { return {{}, offset_ == copy_.bytes.size}; }
  Task<Piece> read() override {
    const std::string_view piece = co_await copy_.pieces->read(offset_);
    offset_ += piece.size();
    const bool is_last = offset_ == copy_.bytes.size;
    co_return Piece{http::Bytes::of(piece), is_last,
                    piece.empty() && !is_last ? net::Fault::reset : net::Fault::none};
  }

 private:
  const tier::Copy& copy_;
  uint64_t offset_ = 0;
};

// Returns false if the client has not been answered.
Task<bool> send_copy(Visit& visit, tier::Copy& copy, Time now) {
  visit.report = {};
  visit.report.outcome = policy::Outcome::hit;
  visit.report.tier = policy::Tier::disk;
  visit.report.ttl = copy.times->time_left(now);
  visit.report.saved = copy.times->delta;
  visit.note_copy_served(copy.answer, false);
  TierStream stream(copy);
  const Source source{.head = {copy.answer.status, copy.answer.head},
                      .age = copy.times->age(now),
                      .entry = copy.stored.entry.get(),
                      .stream = copy.pieces ? &stream : nullptr,
                      .length = copy.bytes.size,
                      .bytes = copy.bytes};
  Delivery delivery = deliver(visit, source);
  delivery.start();
  // A slow client must not keep a deleted segment open.
  if (!copy.pieces) copy.file.reset();
  const Delivered delivered = co_await delivery;
  const Result result = co_await follow_up(visit, delivered);
  co_return result == Result::done;
}

}  // namespace

Task<bool> serve_from_disk(Visit& visit, cache::Hint& hint) {
  Worker& worker = visit.worker;
  Storage& storage = worker.storage;
  tier::Read read{worker.loop, visit.request, visit.may_meet_esi(), visit.client.sends_from_files(),
                  !storage.compressor.is_full(usual_largest_body)};
  if (storage.store.memory().exceeded()) co_await storage.wait_for_room(worker.loop);
  for (;; read.needs_entry = true) {
    tier::Copy copy;
    for (tier::Tier* each : storage.tiers) {
      if (!copy.stored.entry && !copy.file) co_await each->read(read, copy);
    }
    const Time now = worker.now();
    if (copy.times &&
        cache::is_plain_hit(copy.answer, *copy.times, visit.request, hint, now, worker.random)) {
      const bool is_answered = co_await send_copy(visit, copy, now);
      hint.tier_reads_left = 0;
      co_return is_answered;
    }
    // Only the store can decide about a copy that is not a plain hit, so one in a file is read again whole.
    if (copy.file) continue;
    hint.tier_reads_left = copy.stored.entry || copy.stored.position != 0 ? hint.tier_reads_left - 1 : 0;
    hint.from_tier = std::move(copy.stored);
    co_return false;
  }
}

}  // namespace herdless::proxy
