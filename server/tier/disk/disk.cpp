#include "tier/disk/disk.hpp"

#include "net/mailbox.hpp"
#include "tier/disk/finder.hpp"
#include "tier/disk/writer/writer.hpp"

namespace herdless::disk {
namespace {

constexpr Duration patience_with_purge = 30s;
// A disk that stays behind for longer is slow. It then loses pages, and holds up no flight.
constexpr Duration longest_burst = 1s;

// A flight's page will join the write queue, so the flight first waits a little for room there.
class QueueClaim final : public tier::Claim {
 public:
  QueueClaim(tier::Tier& disk, net::Loop& loop) : disk_(disk), loop_(loop) {}
  Task<> look_up() override { return disk_.wait_for_writes(loop_, 50ms); }

 private:
  tier::Tier& disk_;
  net::Loop& loop_;
};

}  // namespace

struct Disk::Parts {
  Parts(const Settings& settings, cache::Store& store, bool is_successor)
      : shared(Plan::of(settings), store),
        queue(is_successor ? WorkQueue::Ownership::awaited : WorkQueue::Ownership::held) {
    store.set_backing(&write_policy);
  }
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() {
    writer.reset();
    shared.store.set_backing(nullptr);
  }

  SharedState shared;
  WorkQueue queue;
  WritePolicy write_policy{shared, queue};
  Finder finder{shared, write_policy};
  std::optional<Writer> writer;
};

Disk::Disk(const Settings& settings, cache::Store& store, std::shared_ptr<const policy::Routes> routes,
           Clocks clocks, bool is_successor) {
  // The folder of cache.disk may be missing for a while, and that costs only the tier.
  check_paths({"", 0, settings.snapshot});
  Parts& own = *(parts_ = std::make_unique<Parts>(settings, store, is_successor));
  Restore restore(own.shared, std::move(routes), clocks);
  own.writer.emplace(own.shared, own.queue, own.write_policy, std::move(restore), std::move(clocks),
                     [&own] { own.finder.note_open(); });
}

Disk::~Disk() = default;

void Disk::release() {
  parts_->writer->stop(true);
}

void Disk::take_over() {
  parts_->queue.take_over();
}

bool Disk::has(std::string_view key) const {
  return parts_->shared.index.has(hash_of(key));
}

Task<> Disk::read(const tier::Read& read, tier::Copy& copy) {
  return parts_->finder.read(read, copy);
}

Task<> Disk::read_all(net::Loop& loop, std::string key, std::shared_ptr<const policy::Route> route,
                      std::vector<cache::EntryPtr>& found) {
  return parts_->finder.read_all(loop, std::move(key), std::move(route), found);
}

Task<> Disk::wait_for_writes(net::Loop& loop, Duration longest) {
  const SharedState& shared = parts_->shared;
  const Time deadline = std::min(net::now() + longest, shared.behind_since.load() + longest_burst);
  for (bool running = true; running && shared.is_behind() && net::now() < deadline;)
    running = co_await net::sleep_for(loop, 1ms);
}

std::unique_ptr<tier::Claim> Disk::claim(const tier::Caller& caller, cache::Fill&) {
  return std::make_unique<QueueClaim>(*this, caller.loop);
}

void Disk::follow_purges(bool) {
  parts_->queue.follow_purges();
}

Task<tier::Receipt> Disk::confirm_purges(net::Loop& loop, uint64_t number) {
  net::Mailbox<std::optional<tier::Receipt>> confirmed(loop);
  parts_->queue.confirm({number, confirmed.sender()});
  const std::optional<tier::Receipt> receipt = co_await confirmed.receive(net::now() + patience_with_purge);
  co_return receipt.value_or(tier::Receipt{.delay = {}, .danger = Writer::danger});
}

Totals Disk::totals() const {
  const SharedState& shared = parts_->shared;
  const auto& counts = shared.counts;
  return {shared.state == SharedState::State::open,
          shared.index.size(),
          counts.bytes,
          shared.max_size(),
          counts.hits,
          counts.written_bytes,
          counts.evictions,
          counts.skipped,
          counts.failures,
          counts.saves};
}

}  // namespace herdless::disk
