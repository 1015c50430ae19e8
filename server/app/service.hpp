#pragma once

#include <memory>
#include <span>
#include <vector>

#include "admin/api.hpp"
#include "app/inherited_state.hpp"
#include "observe/access_log.hpp"
#include "tier/disk/disk.hpp"
#include "tier/fleet/node.hpp"
#include "tier/upgrade/predecessor.hpp"
#include "tier/upgrade/successor.hpp"

namespace herdless::app {

// The service's outside dependencies, which tests replace.
struct Surroundings {
  Clock clock = net::now;
  std::function<std::chrono::system_clock::time_point()> wall_clock = std::chrono::system_clock::now;
  origin::Resolver resolver;
  Duration longest_silence_of_a_worker = 10s;
  std::function<config::Config(const config::Config&)> reread = config::reread_config;
};

// A running herdless: the workers, the listeners, and one more thread for the admin API and warming.
class Service final : public admin::Backend {
 public:
  // Throws if it cannot start. Once it returns, every listener accepts.
  explicit Service(config::Config config, Surroundings surroundings = {}, InheritedState inherited = {});
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() override;

  std::vector<net::Address> addresses() const { return addresses_; }
  std::optional<net::Address> admin_address() const { return admin_address_; }
  size_t worker_count() const { return workers_.size(); }

  // Call it only if the process holds nothing else, since the pages then pay for all of its memory.
  void limit_resident_set() { storage_.evictor.limit_resident_set(connections_); }

  // Starts the command, hands it the listeners and the cache, and returns its process id once it serves.
  // Throws if it fails, and then nothing has changed.
  pid_t start_successor(char* const* command);
  // Call this after start_successor(). It leaves all new connections and the disk to the successor.
  void give_way();
  // Makes /readyz answer 503, and returns limits.drain_delay.
  Duration announce_leaving();
  // Stops accepting, and waits up to limits.drain_timeout for the requests under way.
  void drain();
  // Returns at once; the log says how it went.
  void request_reload();

  proxy::Worker& admin_worker() override;
  fleet::Node* fleet() override { return fleet_ ? &*fleet_ : nullptr; }
  admin::Condition condition() const override;
  admin::Figures figures() override;
  const admin::History& history() const override { return history_; }
  const config::Config& running() const override { return config_; }
  advice::Surveyor& surveyor() override { return surveyor_; }
  Task<admin::Reloaded> reload() override;

 private:
  struct Thread;
  using Threads = std::span<const std::unique_ptr<Thread>>;

  void listen(InheritedState& inherited);
  net::Address add_listener(Threads homes, size_t place, const std::string& name,
                            const std::vector<int>& sockets);
  void open_tiers(int link);
  fleet::Host as_fleet_host();
  void start_warming();
  Task<> run_housekeeping();
  // Returns the figures that the other nodes of a fleet see too. Any thread may call it.
  admin::Figures load_figures();
  void record_history();
  // This also updates the certificates that the figures report.
  void update_setups();
  Task<> reload_unasked();
  Task<> switch_site(std::shared_ptr<const proxy::Site> site);
  Task<> give_to_workers(std::shared_ptr<const proxy::Site> site);
  void act_on_survey();
  Task<> apply_restrictions(advice::Restrictions restrictions);
  std::shared_ptr<const proxy::Site> site();

  config::Config config_;              // only the admin thread uses this and the next three
  advice::Restrictions restrictions_;  // the site has these on top of `config_`
  bool reloading_ = false;
  std::shared_ptr<int> warming_;  // the warmers stop when it is reset
  Surroundings surroundings_;
  Time started_ = net::now();
  std::atomic<size_t> connections_{0};  // outlives the evictor, which reads it
  proxy::Storage storage_;
  observe::Metrics metrics_;
  observe::AccessLog access_log_;
  advice::Surveyor surveyor_;
  observe::Tracer tracer_;
  admin::History history_;  // the admin thread's
  std::mutex site_mutex_;   // guards the next three
  std::optional<std::pair<Time, admin::Reloaded>> last_reload_;
  std::shared_ptr<const proxy::Site> site_;
  std::map<std::string, net::CertificatePtr> certificates_;  // by file
  std::atomic<bool> is_leaving_{false};
  std::atomic<size_t> admin_connections_{0};
  std::vector<std::unique_ptr<Thread>> threads_;  // the workers, and then the admin thread
  Threads workers_;
  Thread* admin_ = nullptr;
  std::vector<net::Address> addresses_;
  std::optional<net::Address> admin_address_;
  std::vector<std::pair<std::string, int>> listening_sockets_;  // as InheritedState has them
  bool has_given_way_ = false;

  upgrade::Successor successor_{storage_.store, storage_.purger};
  std::optional<upgrade::Predecessor> predecessor_;
  std::optional<disk::Disk> disk_;
  std::optional<fleet::Node> fleet_;
};

}  // namespace herdless::app
