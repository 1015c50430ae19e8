#pragma once

#include <pthread.h>

#include <thread>

#include "app/processors.hpp"
#include "app/service.hpp"
#include "net/listener.hpp"
#include "proxy/client/serve.hpp"

namespace herdless::app {

inline config::Config with_worker_count(config::Config config) {
  if (config.workers == 0) config.workers = usable_processors();
  return config;
}

inline net::Limits admin_limits() {
  net::Limits limits = config::defaults().limits;
  limits.max_connections = 1000;
  limits.max_request_body = size_t{64} << 10U;
  return limits;
}

// Returns a pointer with its own reference count, so that workers do not contend for a shared one.
inline std::shared_ptr<const proxy::Site> own_handle(const std::shared_ptr<const proxy::Site>& site) {
  return {std::make_shared<std::shared_ptr<const proxy::Site>>(site), site.get()};
}

// One event loop, and what serves on it.
struct Service::Thread {
  Thread(Service& service, size_t index, bool is_admin)
      : sampler(service.surveyor_.samples(), service.config_.workers + 1),
        worker{index,
               loop,
               service.surroundings_.clock,
               Random(std::random_device()()),
               service.storage_,
               own_handle(service.site_),
               &sampler,
               &service.tracer_},
        context{worker, service.metrics_.worker(index), service.access_log_},
        server(loop, is_admin ? admin_limits() : service.config_.limits,
               is_admin ? service.admin_connections_ : service.connections_,
               service.storage_.store.memory().transit(), [this, &service, is_admin](net::Exchange& client) {
                 return is_admin ? admin::serve(service, client) : proxy::serve(context, client);
               }) {
    server.client_behind = [this](const net::Peer& peer, const http::Fields& request) {
      return worker.site->trusted_proxies.client_behind(peer, request);
    };
  }

  void start(const char* name) {
    loop.post([this] {
      loop.spawn(worker.pool.run());
      loop.spawn(run_heartbeat());
      for (auto& [place, listener] : listeners) loop.spawn(listener.run());
    });
    thread = std::thread([this, name] {
      pthread_setname_np(pthread_self(), name);
      loop.run();
    });
  }

  Task<> run_heartbeat() {
    for (bool running = true; running; context.hot_entries.clear()) {
      last_heartbeat = net::now();
      context.count_long_waits();
      running = co_await net::sleep_for(loop, 1s);
    }
  }

  std::atomic<Time> last_heartbeat{net::never};  // until it starts
  observe::Sampler sampler;
  net::Loop loop;
  proxy::Worker worker;
  proxy::WorkerContext context;
  net::Server server;
  // The key is the position in `listen`. The admin API's position comes after the last of those.
  std::multimap<size_t, net::Listener> listeners;
  std::thread thread;
};

}  // namespace herdless::app
