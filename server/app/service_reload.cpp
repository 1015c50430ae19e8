#include "app/service_thread.hpp"
#include "app/site_builder.hpp"
#include "net/mailbox.hpp"
#include "observe/log.hpp"

namespace herdless::app {
namespace {

// A listener's new settings must not wait for the restart that another one needs.
std::vector<config::Listen> with_settings_of(const std::vector<config::Listen>& next,
                                             std::vector<config::Listen> running) {
  for (config::Listen& listen : running) {
    const auto same = std::ranges::find(next, listen.address, &config::Listen::address);
    if (same != next.end() && same->has_tls() == listen.has_tls()) listen = *same;
  }
  return running;
}

// A certificate whose files are missing for a moment stays in use.
void keep_certificates(std::vector<config::Listen>& next, const std::vector<config::Listen>& running) {
  for (size_t listener = 0; listener < next.size(); ++listener) {
    config::Listen& listen = next[listener];
    if (listen.identities != running[listener].identities) continue;
    for (size_t i = 0; i < listen.certificates.size(); ++i) {
      if (!listen.certificates[i]) listen.certificates[i] = running[listener].certificates[i];
    }
  }
}

// Restores the settings that cannot change while the process runs, and returns their names.
std::vector<std::string> keep_fixed_settings(config::Config& next, const config::Config& current) {
  std::vector<std::string> names;
  const auto keep = [&](std::string_view name, auto& wanted, const auto& running, bool same) {
    if (!same) names.emplace_back(name), wanted = running;
  };
  keep("listen", next.listen, with_settings_of(next.listen, current.listen),
       std::ranges::equal(next.listen, current.listen, {}, &config::Listen::address,
                          &config::Listen::address));
  keep_certificates(next.listen, current.listen);
  keep("workers", next.workers, current.workers, next.workers == current.workers);
  // The token stays with the address, or an open address could be left without one.
  keep("admin.listen", next.admin, current.admin, next.admin.listen == current.admin.listen);
  keep(next.disk.path.empty() && current.disk.path.empty() ? "cache.snapshot" : "cache.disk", next.disk,
       current.disk, next.disk == current.disk);
  keep("fleet", next.fleet, current.fleet, next.fleet == current.fleet);
  return names;
}

}  // namespace

Task<admin::Reloaded> Service::reload() {
  admin::Reloaded result;
  if (std::exchange(reloading_, true)) co_return admin::Reloaded{"a reload is under way", {}};
  const std::shared_ptr<const proxy::Site> before = admin_->worker.site;
  std::shared_ptr<const proxy::Site> site;
  try {
    config::Config next = with_worker_count(surroundings_.reread(config_));
    result.needs_restart = keep_fixed_settings(next, config_);
    site = build_site(advice::with_restrictions(next, restrictions_), metrics_, surroundings_.resolver,
                      before.get());
    access_log_.reopen(next.log);
    for (const std::string& warning : next.warnings) observe::log_warning(warning);
    config_ = std::move(next);
  } catch (const std::exception& error) {
    result.error = error.what();
  }
  if (result.error.empty()) {
    co_await switch_site(site);
    metrics_.forget_causes();
    surveyor_.set_running(config_);
    if (!site->routes.has_rules_of(before->routes)) {
      net::Mailbox<size_t> dropped(admin_->loop);
      storage_.purger.drop_changed({site, &site->routes}, dropped.sender());
      result.dropped = co_await dropped.receive();
    }
    start_warming();
    observe::log_info(
        concat("reloaded; ", result.dropped, " entries dropped, since their key or privacy rules changed"));
    for (const std::string& name : result.needs_restart)
      observe::log_error(name + " has changed, and that needs a restart");
  } else {
    observe::log_error("not reloaded, and the old configuration stays: " + result.error);
    // The signal that asks for a reload also serves to rotate the log.
    try {
      access_log_.reopen(config_.log);
    } catch (const std::system_error& error) {
      observe::log_error(error.what());
    }
  }
  {
    const std::lock_guard lock(site_mutex_);
    last_reload_.emplace(surroundings_.clock(), result);
  }
  reloading_ = false;
  co_return result;
}

Task<> Service::switch_site(std::shared_ptr<const proxy::Site> site) {
  storage_.store.set_settings(config_.cache);

  for (const proxy::Site::Target& target : site->targets)
    target.origin->admission.set_limits(target.settings, surroundings_.clock());
  update_setups();
  co_await give_to_workers(site);
}

Task<> Service::give_to_workers(std::shared_ptr<const proxy::Site> site) {
  {
    const std::lock_guard lock(site_mutex_);
    site_ = site;
  }
  admin_->worker.site = own_handle(site);
  if (fleet_) fleet_->note_new_origins();

  net::Event switched(admin_->loop);
  const auto left = std::make_shared<std::atomic<size_t>>(workers_.size());
  for (const auto& each : workers_) {
    each->loop.post([&own = *each, site, left, wake = switched.notifier()] {
      own.worker.site = own_handle(site);
      own.server.set_limits(site->limits);
      if (--*left == 0) wake();
    });
  }
  co_await switched.wait(net::never);
}

void Service::update_setups() {
  std::vector<net::ConnectionSetupPtr> setups;
  std::map<std::string, net::CertificatePtr> certificates;
  for (const config::Listen& listen : config_.listen) {
    net::ConnectionSetup setup{nullptr, listen.http2, {}};
    std::vector<net::CertificatePtr> present = listen.certificates;
    std::erase(present, nullptr);
    if (listen.has_tls()) setup.tls = net::TlsContext::for_server(std::move(present), listen.http2);
    if (listen.proxy_protocol) setup.balancers = config_.trusted_proxies;
    setups.push_back(std::make_shared<net::ConnectionSetup>(std::move(setup)));
    for (size_t i = 0; i < listen.identities.size(); ++i)
      certificates.emplace(listen.identities[i].cert, listen.certificates[i]);
  }
  const auto of_admin = std::make_shared<net::ConnectionSetup>();
  of_admin->health_checkers = config_.trusted_proxies;
  setups.push_back(of_admin);
  for (const auto& each : threads_) {
    each->loop.post([&own = *each, setups] {
      for (auto& [place, listener] : own.listeners) listener.set_setup(setups[place]);
    });
  }
  const std::lock_guard lock(site_mutex_);
  certificates_ = std::move(certificates);
}

void Service::request_reload() {
  admin_->loop.post([this] { admin_->loop.spawn(reload_unasked()); });
}

Task<> Service::reload_unasked() {
  for (bool running = true; running && reloading_;) running = co_await net::sleep_for(admin_->loop, 10ms);
  co_await reload();
}

void Service::start_warming() {
  warming_ = std::make_shared<int>();
  if (config_.mode == config::Mode::observe) return;
  for (const proxy::WarmItem& item : config_.warm)
    admin_->loop.spawn(proxy::keep_warm(admin_->worker, item, warming_));
}

}  // namespace herdless::app
