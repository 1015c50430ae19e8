#include "app/service.hpp"

#include <future>
#include <thread>

#include "app/certificate_watch.hpp"
#include "app/service_thread.hpp"
#include "app/site_builder.hpp"
#include "observe/log.hpp"

namespace herdless::app {
namespace {

// Runs the work on the loop's thread, and waits for it.
void run_on(net::Loop& loop, const std::function<void()>& work) {
  const auto task = std::make_shared<std::packaged_task<void()>>(work);
  std::future<void> ended = task->get_future();
  loop.post([task] { (*task)(); });
  ended.get();
}

}  // namespace

Service::Service(config::Config config, Surroundings surroundings, InheritedState inherited)
    : config_(with_worker_count(std::move(config))),
      surroundings_(std::move(surroundings)),
      storage_(config_.cache, config_.workers),
      metrics_(config_.workers + 1),
      access_log_(config_.log, config_.workers),
      site_(build_site(config_, metrics_, surroundings_.resolver)) {
  for (size_t i = 0; i <= config_.workers; ++i)
    threads_.push_back(std::make_unique<Thread>(*this, i, i == config_.workers));
  workers_ = Threads(threads_).first(config_.workers);
  admin_ = threads_.back().get();
  // Listening comes first, so that clients who connect while the tiers open wait in the kernel's queue.
  listen(inherited);
  surveyor_.set_running(config_);
  open_tiers(inherited.link);
  admin_->loop.post([this] {
    admin_->loop.spawn(run_housekeeping());
    admin_->loop.spawn(watch_certificates(admin_->loop, config_.listen, [this] { update_setups(); }));
    start_warming();
  });
  for (const auto& each : threads_) each->start(each.get() == admin_ ? "herdless-admin" : "herdless-worker");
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

  for (size_t place = 0; place < names.size(); ++place) {
    if (taken[place].empty()) taken[place] = net::listen_on(config_.listen[place].address, workers_.size());
    addresses_.push_back(add_listener(workers_, place, names[place], taken[place]));
  }
  update_setups();

  if (!config_.admin.listen) return;
  try {
    if (admin_sockets.empty()) admin_sockets = net::listen_on(*config_.admin.listen, 1);
    admin_address_ = add_listener(Threads(threads_).last(1), names.size(), admin_name, admin_sockets);
  } catch (const std::system_error& error) {
    // A second instance should still start if only the default admin port is taken.
    if (!config_.admin.listen_is_default) throw;
    observe::log_warning(
        "admin.listen",
        concat(error.what(), "; running without the admin API (set admin.listen or --admin)"));
  }
}

// Divides the sockets of one address among the threads, and returns that address with its real port.
net::Address Service::add_listener(Threads homes, size_t place, const std::string& name,
                                   const std::vector<int>& sockets) {
  std::vector<net::Server*> servers;
  servers.reserve(homes.size());
  for (const auto& each : homes) servers.push_back(&each->server);
  using enum net::Listener::Distribution;
  const auto distribution = sockets.size() % homes.size() == 0 ? when_uneven : round_robin;
  for (size_t i = 0; i < sockets.size(); ++i) {
    Thread& home = *homes[i % homes.size()];
    home.listeners.emplace(std::piecewise_construct, std::tuple(place),
                           std::forward_as_tuple(sockets[i], home.server, servers, distribution));
    listening_sockets_.emplace_back(name, sockets[i]);
  }
  return homes.front()->listeners.find(place)->second.address();
}

Task<> Service::run_housekeeping() {
  constexpr int turns_a_second = 20;
  proxy::Worker& worker = admin_->worker;
  for (uint64_t turn = 0;; ++turn) {
    if (turn % turns_a_second == 0) record_history();
    const bool running = co_await net::sleep_for(worker.loop, 1000ms / turns_a_second);
    if (!running) break;
    // The evictor measures the heap at every turn, since a burst of requests can add megabytes in that time.
    worker.storage.evictor.make_room([] {});
    act_on_survey();
    if ((turn + 1) % (turns_a_second / 4) != 0) continue;
    worker.storage.evictor.sweep(worker.now());
    surveyor_.collect(worker.now());
    for (const auto& origin : worker.site->origins) origin->admission.tick(worker.now());
  }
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
  const auto is_stuck = [&](const auto& worker) { return worker->last_heartbeat.load() < too_long_ago; };
  if (std::ranges::any_of(workers_, is_stuck)) return admin::Condition::stuck;
  return is_leaving_ ? admin::Condition::leaving : admin::Condition::serving;
}

Duration Service::announce_leaving() {
  is_leaving_ = true;
  return site()->limits.drain_delay;
}

void Service::give_way() {
  for (const auto& each : threads_) {
    run_on(each->loop, [&] {
      for (auto& [place, listener] : each->listeners) listener.let_go();
    });
  }
  run_on(admin_->loop, [this] { warming_.reset(); });
  if (disk_) disk_->release();
  successor_.tell_disk_released();
  has_given_way_ = true;
}

void Service::drain() {
  const Time deadline = net::now() + site()->limits.drain_timeout;
  // All listeners close first, so that each worker hears of its last connections before it hears of the
  // drain.
  for (const auto& each : has_given_way_ ? Threads() : workers_) {
    run_on(each->loop, [&] {
      for (auto& [place, listener] : each->listeners) listener.close();
    });
  }
  std::vector<std::future<void>> drained;
  // Without a successor, the admin API answers until the end, for those who watch the shutdown.
  for (const auto& each : has_given_way_ ? Threads(threads_) : workers_) {
    auto done = std::make_shared<std::promise<void>>();
    drained.push_back(done->get_future());
    // After an upgrade nobody waits for this process to exit, so visitors' streams may go on.
    using Endless = net::Server::Endless;
    const Endless endless = has_given_way_ && each.get() != admin_ ? Endless::keep : Endless::close;
    each->loop.post(
        [&own = *each, done, endless] { own.server.drain(endless, [done] { done->set_value(); }); });
  }
  const auto is_late = [&](const auto& each) {
    return each.wait_until(deadline) == std::future_status::timeout;
  };
  if (std::ranges::any_of(drained, is_late))
    observe::log_warning("drain_timeout", "cutting off requests that outlasted limits.drain_timeout");
  // This process stays while the new one needs it: for the renders under way here, and to pass on the purges
  // of a still older process.
  const auto is_needed = [&] {
    return storage_.store.totals().flights > 0 || (predecessor_ && !predecessor_->has_gone());
  };
  while (has_given_way_ && is_needed() && net::now() < deadline) std::this_thread::sleep_for(10ms);
}

}  // namespace herdless::app
