#pragma once

#include <memory>
#include <vector>

#include "app/config.hpp"
#include "net/listener.hpp"
#include "proxy/worker.hpp"

namespace herdless::app {

// What the service takes from the world, so that tests can put something else there.
struct Surroundings {
  proxy::Clock clock = net::now;
  origin::Resolver resolver;
};

// A running herdless: the workers, the listeners and the admin thread.
class Service {
 public:
  // Throws if it cannot start. Once it returns, every listener accepts.
  explicit Service(Config config, Surroundings surroundings = {});
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  std::vector<net::Address> addresses() const;
  std::optional<net::Address> admin_address() const;
  size_t worker_count() const { return workers_.size(); }
  admin::Figures figures();

  // Stops accepting, and waits up to limits.drain_timeout for the requests under way.
  void drain();

 private:
  struct WorkerThread;
  struct AdminThread;

  std::shared_ptr<const proxy::Site> build_site();
  void listen();

  Config config_;
  Surroundings surroundings_;
  Time started_ = net::now();
  cache::Store store_;
  observe::Metrics metrics_;
  observe::AccessLog access_log_;
  std::atomic<size_t> connections_{0};
  std::vector<std::unique_ptr<WorkerThread>> workers_;
  std::vector<std::unique_ptr<net::Listener>> listeners_;
  std::unique_ptr<AdminThread> admin_;
};

}  // namespace herdless::app
