#include "app/service.hpp"

#include <future>
#include <thread>

#include "app/certificate_watch.hpp"
#include "app/service_thread.hpp"
#include "app/site_builder.hpp"
#include "net/mailbox.hpp"
#include "observe/log.hpp"

namespace herdless::app {

Service::Service(config::Config config, Surroundings surroundings, InheritedState inherited)
    : config_(with_worker_count(std::move(config))),
      surroundings_(std::move(surroundings)),
      storage_(config_.cache, config_.workers),
      metrics_(config_.workers + 1),
      access_log_(config_.log, config_.workers),
      site_(build_site(config_, metrics_, surroundings_.resolver)) {
  for (size_t i = 0; i < config_.workers; ++i) workers_.push_back(std::make_unique<Thread>(*this, i, false));
  admin_ = std::make_unique<Thread>(*this, config_.workers, true);
  // Listening comes first, so that clients who connect while the tiers open wait in the kernel's queue.
  listen(inherited);
  surveyor_.set_running(config_);
  open_tiers(inherited.link);
  start_threads();
  if (predecessor_) predecessor_->tell_serving();
}

void Service::open_tiers(int link) {
  const std::shared_ptr<const policy::Routes> routes(site_, &site_->routes);
  storage_.tiers.add(successor_);
  if (link >= 0) {
    storage_.tiers.add(predecessor_.emplace(link, storage_.store, storage_.purger, routes));
  }
  if (config_.disk.is_on()) {
    const disk::Clocks clocks = [this] {
      return disk::Instant{surroundings_.clock(), surroundings_.wall_clock()};
    };
    storage_.tiers.add(disk_.emplace(config_.disk, storage_.store, routes, clocks, predecessor_.has_value()));
  }
  if (config_.fleet.server) {
    storage_.tiers.add(
        fleet_.emplace(config_.fleet, storage_.store.purges(), storage_.purger, as_fleet_host()));
    fleet_->start();
  }
  if (!predecessor_) return;
  predecessor_->take_pages([this] {
    if (disk_) disk_->take_over();
  });
  observe::log_info(
      concat("took over ", storage_.store.totals().entries, " entries from process ", getppid()));
}

Service::~Service() {
  admin_->loop.stop();
  admin_->thread.join();
  for (const auto& each : workers_) each->loop.stop();
  for (const auto& each : workers_) each->thread.join();
  // These two stop first, since their threads call the other tiers.
  successor_.leave();
  if (predecessor_) predecessor_->leave();
}

void Service::listen(InheritedState& inherited) {
  std::vector<net::Server*> servers;
  servers.reserve(workers_.size());
  for (const auto& each : workers_) servers.push_back(&each->server);
  // Inherited sockets are matched by the address as it was written, since port 0 gives a new port each time.
  std::vector<std::string> names;
  std::vector<std::vector<int>> taken;
  for (const config::Listen& listen : config_.listen) {
    const std::string text = listen.address.text();
    // Port 0 may be written more than once.
    names.push_back(std::ranges::count(names, text) == 0 ? text : concat(text, '#', names.size()));
    taken.push_back(inherited.take_listeners(names.back()));
  }
  const std::string admin_name = config_.admin.listen ? "admin=" + config_.admin.listen->text() : "";
  std::vector<int> admin_sockets = inherited.take_listeners(admin_name);
  inherited.close_other_listeners();

  using Distribution = net::Listener::Distribution;
  for (size_t place = 0; place < names.size(); ++place) {
    std::vector<int>& sockets = taken[place];
    if (sockets.empty()) sockets = net::listen_on(config_.listen[place].address, workers_.size());
    const Distribution distribution =
        sockets.size() % workers_.size() == 0 ? Distribution::when_uneven : Distribution::round_robin;
    for (size_t i = 0; i < sockets.size(); ++i) {
      Thread& home = *workers_[i % workers_.size()];
      const auto added =
          home.listeners.emplace(std::piecewise_construct, std::tuple(place),
                                 std::forward_as_tuple(sockets[i], home.server, servers, distribution));
      if (i == 0) addresses_.push_back(added->second.address());
      listening_sockets_.emplace_back(names[place], sockets[i]);
    }
  }
  update_setups();

  if (!config_.admin.listen) return;
  try {
    if (admin_sockets.empty()) admin_sockets = net::listen_on(*config_.admin.listen, 1);
    admin_listener_.emplace(admin_sockets.front(), admin_->server, std::vector{&admin_->server},
                            Distribution::round_robin);
    listening_sockets_.emplace_back(admin_name, admin_sockets.front());
  } catch (const std::system_error& error) {
    // A second instance should still start if only the default admin port is taken.
    if (!config_.admin.listen_is_default) throw;
    observe::log_warning(
        "admin.listen",
        concat(error.what(), "; running without the admin API (set admin.listen or --admin)"));
  }
}

Task<> Service::keep_house() {
  constexpr int turns_a_second = 4;
  proxy::Worker& worker = admin_->worker;
  for (uint64_t turn = 0;; ++turn) {
    if (turn % turns_a_second == 0) record_history();
    const bool running = co_await net::sleep_for(worker.loop, 1000ms / turns_a_second);
    if (!running) break;
    worker.storage.evictor.sweep(worker.now());
    surveyor_.collect(worker.now());
    for (const auto& origin : worker.site->origins) origin->admission.tick(worker.now());
  }
}

void Service::start_threads() {
  admin_->loop.post([this] {
    net::Loop& loop = admin_->loop;
    if (admin_listener_) loop.spawn(admin_listener_->run());
    loop.spawn(keep_house());
    loop.spawn(watch_certificates());
    start_warming();
  });
  for (const auto& each : workers_) each->start("herdless-worker");
  admin_->start("herdless-admin");
}

std::optional<net::Address> Service::admin_address() const {
  return admin_listener_ ? std::optional(admin_listener_->address()) : std::nullopt;
}

std::shared_ptr<const proxy::Site> Service::site() {
  const std::lock_guard lock(site_mutex_);
  return site_;
}

proxy::Worker& Service::admin_worker() {
  return admin_->worker;
}

admin::Condition Service::condition() const {
  const Time too_long_ago = net::now() - surroundings_.longest_silence_of_a_worker;
  const auto is_stuck = [&](const auto& worker) { return worker->last_beat.load() < too_long_ago; };
  if (std::ranges::any_of(workers_, is_stuck)) return admin::Condition::stuck;
  return is_leaving_ ? admin::Condition::leaving : admin::Condition::serving;
}

Duration Service::announce_leaving() {
  is_leaving_ = true;
  return site()->limits.drain_delay;
}

Task<admin::Purged> Service::purge(cache::Purge order) {
  net::Mailbox<size_t> swept(admin_->loop);
  const uint64_t number = storage_.purger.purge(order, surroundings_.clock(), swept.sender());
  admin::Purged purged;
  purged.entries = co_await swept.receive();
  purged.receipt = co_await storage_.tiers.confirm_purges(admin_->loop, number);
  co_return purged;
}

void Service::drain() {
  const Time deadline = net::now() + site()->limits.drain_timeout;
  std::vector<std::function<void()>> starts;
  std::vector<std::future<void>> drained;
  std::vector<Thread*> threads;
  for (const auto& each : workers_) threads.push_back(each.get());
  // Without a successor, the admin API answers until the end, for those who watch the shutdown.
  if (has_given_way_) threads.push_back(admin_.get());
  for (Thread* each : threads) {
    auto done = std::make_shared<std::promise<void>>();
    drained.push_back(done->get_future());
    // After an upgrade nobody waits for this process to exit, so visitors' streams may go on.
    using Endless = net::Server::Endless;
    const Endless endless = has_given_way_ && each != admin_.get() ? Endless::keep : Endless::close;
    starts.emplace_back([&own = *each, done, endless] {
      own.loop.post([&own, done, endless] { own.server.drain(endless, [done] { done->set_value(); }); });
    });
  }
  // All listeners close first, so that each worker hears of its last connections before it hears of the
  // drain.
  const auto accepting = std::make_shared<std::atomic<size_t>>(workers_.size());
  for (const auto& each : workers_) {
    each->loop.post([this, &own = *each, starts, accepting] {
      for (auto& [place, listener] : own.listeners) has_given_way_ ? void() : listener.close();
      if (--*accepting > 0) return;
      for (const auto& start : starts) start();
    });
  }
  for (const auto& worker : drained) {
    if (worker.wait_until(deadline) == std::future_status::timeout) {
      observe::log_warning("drain_timeout", "cutting off requests that outlasted limits.drain_timeout");
    }
  }
  // This process stays while the new one needs it: for the renders under way here, and to pass on the purges
  // of a still older process.
  const auto is_needed = [&] {
    return storage_.store.totals().flights > 0 || (predecessor_ && !predecessor_->has_gone());
  };
  while (has_given_way_ && is_needed() && net::now() < deadline) std::this_thread::sleep_for(10ms);
}

}  // namespace herdless::app
