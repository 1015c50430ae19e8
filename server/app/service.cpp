#include "app/service.hpp"

#include <malloc.h>
#include <sched.h>

#include <future>
#include <thread>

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

Task<> keep_house(net::Loop& loop, cache::Store& store, proxy::Clock clock) {
  for (size_t turn = 1;; ++turn) {
    const bool running = co_await net::sleep_for(loop, 250ms);
    if (!running) break;
    store.sweep(clock());
    // Heap that evicted pages leave behind would stay resident beside the large bodies that replace them.
    if (turn % 8 == 0) malloc_trim(0);
  }
}

}  // namespace

struct Service::WorkerThread {
  WorkerThread(Service& service, size_t index, const std::shared_ptr<const proxy::Site>& site)
      : worker{index,
               loop,
               service.store_,
               service.metrics_.worker(index),
               service.access_log_,
               service.surroundings_.clock,
               Random(std::random_device()()),
               origin::Pool(loop),
               // A count of its own, so that requests do not write to one that all workers share.
               {std::make_shared<std::shared_ptr<const proxy::Site>>(site), site.get()}},
        server(loop, site->limits, service.connections_,
               [this](net::Exchange& client) { return proxy::serve(worker, client); }) {}

  net::Loop loop;
  proxy::Worker worker;
  net::Server server;
  std::thread thread;
};

struct Service::AdminThread {
  explicit AdminThread(Service& service)
      : api(service.config_.admin, {[&service] { return service.figures(); }}),
        server(loop, limits(), connections, [this](net::Exchange& client) { return api.serve(client); }) {}

  static net::Limits limits() {
    net::Limits limits;
    limits.max_connections = 1000;
    return limits;
  }

  net::Loop loop;
  admin::Api api;
  std::atomic<size_t> connections{0};
  net::Server server;
  std::optional<net::Listener> listener;
  std::thread thread;
};

Service::Service(Config config, Surroundings surroundings)
    : config_(with_worker_count(std::move(config))),
      surroundings_(std::move(surroundings)),
      store_(config_.cache),
      metrics_(config_.workers),
      access_log_(config_.log, config_.workers) {
  const auto site = build_site();
  for (size_t i = 0; i < config_.workers; ++i)
    workers_.push_back(std::make_unique<WorkerThread>(*this, i, site));
  admin_ = std::make_unique<AdminThread>(*this);
  listen();

  for (const auto& each : workers_) {
    each->loop.post([&own = *each] { own.loop.spawn(own.worker.pool.run()); });
    each->thread = std::thread([&own = *each] { own.loop.run(); });
  }
  workers_.front()->loop.post([this] {
    for (const auto& listener : listeners_) workers_.front()->loop.spawn(listener->run());
  });
  admin_->loop.post([this] {
    if (admin_->listener) admin_->loop.spawn(admin_->listener->run());
    admin_->loop.spawn(keep_house(admin_->loop, store_, surroundings_.clock));
  });
  admin_->thread = std::thread([this] { admin_->loop.run(); });
}

Service::~Service() {
  admin_->loop.stop();
  admin_->thread.join();
  for (const auto& each : workers_) each->loop.stop();
  for (const auto& each : workers_) each->thread.join();
}

std::shared_ptr<const proxy::Site> Service::build_site() {
  auto site = std::make_shared<proxy::Site>();
  site->routes = config_.routes;
  site->trusted_proxies = config_.trusted_proxies;
  site->limits = config_.limits;
  for (const policy::Route& route : config_.routes) {
    const origin::Settings& settings = config_.origins[route.index];
    const auto same = std::find_if(site->targets.begin(), site->targets.end(),
                                   [&](const auto& target) { return target.origin->settings == settings; });
    auto origin = same != site->targets.end()
                      ? same->origin
                      : std::make_shared<origin::Origin>(settings, surroundings_.resolver);
    site->targets.push_back({std::move(origin), &metrics_.route(route.name)});
  }
  return site;
}

void Service::listen() {
  std::vector<net::Server*> servers;
  servers.reserve(workers_.size());
  for (const auto& each : workers_) servers.push_back(&each->server);
  for (const net::Address& address : config_.listen)
    listeners_.push_back(std::make_unique<net::Listener>(address, servers));
  if (!config_.admin.listen) return;
  try {
    admin_->listener.emplace(*config_.admin.listen, std::vector{&admin_->server});
  } catch (const std::system_error& error) {
    // A port that nobody asked for should not keep a second instance from starting.
    if (!config_.admin.listen_is_default) throw;
    observe::log_warning(
        "admin.listen",
        concat(error.what(), "; running without the admin API (set admin.listen or --admin)"));
  }
}

std::vector<net::Address> Service::addresses() const {
  std::vector<net::Address> all;
  all.reserve(listeners_.size());
  for (const auto& listener : listeners_) all.push_back(listener->address());
  return all;
}

std::optional<net::Address> Service::admin_address() const {
  return admin_->listener ? std::optional(admin_->listener->address()) : std::nullopt;
}

admin::Figures Service::figures() {
  const cache::Store::Totals totals = store_.totals();
  const auto number = [](auto value) { return static_cast<int64_t>(value); };
  return {{
              {"uptime_seconds", "Time since the start.", (net::now() - started_) / 1s},
              {"connections", "Open client connections.", number(connections_.load())},
              {"waiters", "Requests that are waiting for a flight.",
               metrics_.total(&observe::WorkerCounters::waiters)},
              {"flights", "Shared fetches under way.", number(totals.flights)},
              {"entries", "Stored responses.", number(totals.entries)},
              {"memory_bytes", "Memory counted against cache.max_memory.", number(store_.memory().used())},
              {"memory_limit_bytes", "The value of cache.max_memory.", number(store_.memory().limit())},
              {"evictions_total", "Entries removed to make room.", number(totals.evictions)},
              {"sent_bytes_total", "Body bytes sent to clients.",
               metrics_.total(&observe::WorkerCounters::bytes_sent)},
              {"log_dropped_total", "Access log lines lost to a slow or full disk.",
               number(access_log_.dropped_lines())},
          },
          metrics_.route_totals()};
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
