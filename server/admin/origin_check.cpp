#include "admin/origin_check.hpp"

#include "origin/http1/call.hpp"

namespace herdless::admin {
namespace {

// A check that takes longer goes on in the background, and a later read shows its result.
constexpr Duration longest_wait_for_checks = 250ms;

struct RunningChecks {
  size_t count = 0;
  std::function<void()> wake;
};

// `site` keeps `target` alive through a reload.
Task<> check_replica(proxy::Worker& worker, std::shared_ptr<const proxy::Site> site,
                     const proxy::Site::Target& target, size_t replica,
                     std::shared_ptr<RunningChecks> running) {
  using Event = origin::Health::Event;
  origin::Http1Call call(target.settings, worker.pool, site->limits);
  const origin::Call::Connected connected = co_await call.check(*target.connector, replica);
  // Another route may accept the certificate that this one refuses.
  const auto reaches_it = [&](const auto& each) { return each->replicas == target.origin->replicas; };
  const bool is_inconclusive =
      connected.handshake_failed && std::ranges::count_if(site->connectors, reaches_it) > 1;
  const bool has_failed =
      connected.fault == net::Fault::unreachable || connected.fault == net::Fault::connect_timeout;
  std::optional<Event> result;
  if (connected.fault == net::Fault::none) result = Event::connected;
  if (has_failed && !is_inconclusive) result = Event::unreachable;
  target.origin->admission.end_check(replica, result, worker.now());
  if (--running->count == 0) running->wake();
}

}  // namespace

Task<> check_origins(proxy::Worker& worker) {
  net::Event ended(worker.loop);
  const auto running = std::make_shared<RunningChecks>();
  running->wake = ended.notifier();
  for (const auto& origin : worker.site->origins) {
    const auto target = std::ranges::find(worker.site->targets, origin.get(), &proxy::Site::Target::origin);
    for (size_t i = 0; target != worker.site->targets.end() && i < origin->replicas.size(); ++i) {
      if (!origin->admission.begin_check(i, worker.now())) continue;
      ++running->count;
      worker.loop.spawn(check_replica(worker, worker.site, *target, i, running));
    }
  }
  const Time deadline = net::now() + longest_wait_for_checks;
  for (net::Wake wake = net::Wake::ready; wake == net::Wake::ready && running->count > 0;)
    wake = co_await ended.wait(deadline);
}

}  // namespace herdless::admin
