#include "tier/disk/disk.hpp"

#include "net/mailbox.hpp"
#include "tier/disk/writer/writer.hpp"

namespace herdless::disk {
namespace {

constexpr Duration confirmation_timeout = 30s;
// A disk that stays behind for longer is slow. It then loses pages, and holds up no flight.
constexpr Duration longest_burst = 1s;

// A flight's page will join the write queue, so the flight first waits a little for room there.
struct QueueClaim final : tier::Claim {
  QueueClaim(Disk& own_disk, net::Loop& own_loop) : disk(own_disk), loop(own_loop) {}
  Task<> look_up() override { return disk.wait_for_writes(loop, 50ms); }

  Disk& disk;
  net::Loop& loop;
};

}  // namespace

Disk::Disk(const Settings& settings, cache::Store& store, std::shared_ptr<const policy::Routes> routes,
           Clocks clocks, bool is_successor)
    : shared_(Plan::of(settings), store, std::move(clocks)) {
  // The folder of cache.disk may be missing for a while, and that costs only the tier.
  check_paths({"", 0, settings.snapshot});
  writer_ = std::make_unique<Writer>(shared_, write_policy_, std::move(routes), is_successor);
}

Disk::~Disk() = default;

void Disk::release() {
  writer_->stop(false);
}

Task<> Disk::wait_for_writes(net::Loop& loop, Duration longest) {
  const Time deadline = std::min(net::now() + longest, shared_.behind_since.load() + longest_burst);
  for (bool running = true; running && shared_.is_behind() && net::now() < deadline;)
    running = co_await net::sleep_for(loop, 1ms);
}

std::unique_ptr<tier::Claim> Disk::claim(const tier::Caller& caller, cache::Fill&) {
  return std::make_unique<QueueClaim>(*this, caller.loop);
}

Task<tier::Receipt> Disk::confirm_purges(net::Loop& loop, uint64_t number) {
  net::Mailbox<std::optional<tier::Receipt>> confirmed(loop);
  shared_.queue.confirm({number, confirmed.sender()});
  const std::optional<tier::Receipt> receipt = co_await confirmed.receive(net::now() + confirmation_timeout);
  co_return receipt.value_or(tier::Receipt{.delay = {}, .danger = Writer::danger});
}

}  // namespace herdless::disk
