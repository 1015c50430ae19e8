#include "app/service.hpp"

#include <sched.h>

#include <future>
#include <thread>

#include "app/site_builder.hpp"
#include "observe/log.hpp"
#include "proxy/client_path.hpp"

namespace herdless::app {
namespace {

Config with_worker_count(Config config) {
  cpu_set_t allowed;
  if (config.workers == 0) {
    config.workers =
        sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? static_cast<size_t>(CPU_COUNT(&allowed)) : 1;
  }
  return config;
}

net::Limits admin_limits() {
  net::Limits limits;
  limits.max_connections = 1000;
  limits.max_request_body = size_t{64} << 10U;
  return limits;
}

// With a count of its own, so that requests do not write to one that all workers share.
std::shared_ptr<const proxy::Site> own_handle(const std::shared_ptr<const proxy::Site>& site) {
  return {std::make_shared<std::shared_ptr<const proxy::Site>>(site), site.get()};
}

Task<> keep_house(proxy::Worker& worker) {
  for (;;) {
    const bool running = co_await net::sleep_for(worker.loop, 250ms);
    if (!running) break;
    worker.store.sweep(worker.now());
    for (const auto& origin : worker.site->origins) origin->admission.tick(worker.now());
  }
}

}  // namespace

struct Service::Thread {
  Thread(Service& service, size_t index, bool is_admin)
      : worker{index,
               loop,
               service.store_,
               service.metrics_.worker(index),
               service.access_log_,
               service.surroundings_.clock,
               [&service](const std::string& key) { service.invalidate(key); },
               Random(std::random_device()()),
               origin::Pool(loop),
               own_handle(service.site_)},
        server(loop, is_admin ? admin_limits() : service.config_.limits,
               is_admin ? service.admin_connections_ : service.connections_,
               [this, &service, is_admin](net::Exchange& client) {
                 return is_admin ? admin::serve(service, client) : proxy::serve(worker, client);
               }) {}

  void start(fleet::Node* fleet) {
    worker.fleet = fleet;
    loop.post([this] { loop.spawn(worker.pool.run()); });
    thread = std::thread([this] { loop.run(); });
  }

  net::Loop loop;
  proxy::Worker worker;
  net::Server server;
  std::thread thread;
};

Service::Service(Config config, Surroundings surroundings)
    : config_(with_worker_count(std::move(config))),
      surroundings_(std::move(surroundings)),
      store_(config_.cache),
      metrics_(config_.workers + 1),
      access_log_(config_.log, config_.workers),
      site_(build_site(config_, metrics_, surroundings_.resolver)) {
  for (size_t i = 0; i < config_.workers; ++i) workers_.push_back(std::make_unique<Thread>(*this, i, false));
  admin_ = std::make_unique<Thread>(*this, config_.workers, true);
  // First, so that clients who come while the snapshot loads wait in the kernel's queue.
  listen();
  if (!config_.snapshot.path.empty()) {
    snapshot_.emplace(config_.snapshot, store_, std::shared_ptr<const policy::Routes>(site_, &site_->routes),
                      [this] {
                        return cache::Instant{surroundings_.clock(), std::chrono::system_clock::now()};
                      });
  }
  if (config_.fleet.server) {
    fleet_.emplace(config_.fleet, surroundings_.resolver,
                   [this](const cache::Purge& order) { purge_quietly(order); });
  }
  start_threads();
}

Service::~Service() {
  admin_->loop.stop();
  admin_->thread.join();
  for (const auto& each : workers_) each->loop.stop();
  for (const auto& each : workers_) each->thread.join();
}

void Service::listen() {
  std::vector<net::Server*> servers;
  servers.reserve(workers_.size());
  for (const auto& each : workers_) servers.push_back(&each->server);
  for (const net::Address& address : config_.listen)
    listeners_.push_back(std::make_unique<net::Listener>(address, servers));
  if (!config_.admin.listen) return;
  try {
    admin_listener_.emplace(*config_.admin.listen, std::vector{&admin_->server});
  } catch (const std::system_error& error) {
    // A port that nobody asked for should not keep a second instance from starting.
    if (!config_.admin.listen_is_default) throw;
    observe::log_warning(
        "admin.listen",
        concat(error.what(), "; running without the admin API (set admin.listen or --admin)"));
  }
}

void Service::start_threads() {
  workers_.front()->loop.post([this] {
    for (const auto& listener : listeners_) workers_.front()->loop.spawn(listener->run());
  });
  admin_->loop.post([this] {
    net::Loop& loop = admin_->loop;
    if (admin_listener_) loop.spawn(admin_listener_->run());
    loop.spawn(keep_house(admin_->worker));
    for (const proxy::WarmItem& item : config_.warm)
      loop.spawn(proxy::keep_warm(admin_->worker, item, site_));
  });
  fleet::Node* fleet = fleet_ ? &*fleet_ : nullptr;
  for (const auto& each : workers_) each->start(fleet);
  admin_->start(fleet);
}

std::vector<net::Address> Service::addresses() const {
  std::vector<net::Address> all;
  all.reserve(listeners_.size());
  for (const auto& listener : listeners_) all.push_back(listener->address());
  return all;
}

std::optional<net::Address> Service::admin_address() const {
  return admin_listener_ ? std::optional(admin_listener_->address()) : std::nullopt;
}

proxy::Worker& Service::admin_worker() {
  return admin_->worker;
}

Task<admin::Purged> Service::purge(cache::Purge order) {
  const std::string announced = fleet_ ? fleet_->announce(order) : "";
  admin::Purged purged{cache::purge(store_, order, surroundings_.clock()), {}};
  if (fleet_) {
    const bool confirmed = co_await fleet_->confirm(admin_->loop, announced);
    purged.awaits_fleet = !confirmed;
  }
  if (!snapshot_) co_return purged;
  net::Event logged(admin_->loop);
  const auto safe = std::make_shared<std::atomic<bool>>(false);
  snapshot_->log_purge(order, [safe, wake = logged.notifier()](bool outlasts_a_crash) {
    *safe = outlasts_a_crash;
    wake();
  });
  co_await logged.wait(net::now() + 30s);
  if (!*safe) purged.problem = "purged from memory, but not yet from the snapshot";
  co_return purged;
}

void Service::invalidate(const std::string& key) {
  const cache::Purge order{cache::Purge::Scope::url, key};
  if (fleet_) fleet_->announce(order);
  purge_quietly(order);
}

void Service::purge_quietly(cache::Purge order) {
  if (order.spare_from != Time::max()) order.spare_from += surroundings_.clock() - net::now();
  if (cache::purge(store_, order, surroundings_.clock()) > 0 && snapshot_) snapshot_->log_purge(order);
}

void Service::drain() {
  const Time deadline = net::now() + config_.limits.drain_timeout;
  std::vector<std::function<void()>> starts;
  std::vector<std::future<void>> drained;
  for (const auto& each : workers_) {
    auto done = std::make_shared<std::promise<void>>();
    drained.push_back(done->get_future());
    starts.emplace_back([&own = *each, done] {
      own.loop.post([&own, done] { own.server.drain([done] { done->set_value(); }); });
    });
  }
  // From the listeners' thread, so that each worker hears of its last connections before it hears of the
  // drain.
  workers_.front()->loop.post([this, starts] {
    for (const auto& listener : listeners_) listener->close();
    for (const auto& start : starts) start();
  });
  for (const auto& worker : drained) {
    if (worker.wait_until(deadline) == std::future_status::timeout) {
      observe::log_warning("drain_timeout", "cutting off requests that outlasted limits.drain_timeout");
    }
  }
}

}  // namespace herdless::app
