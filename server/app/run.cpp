#include "app/run.hpp"

#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "app/service.hpp"
#include "observe/log.hpp"

namespace herdless::app {
namespace {

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Call this before any thread starts, so that only sigwait sees the signals.
sigset_t take_over_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGUSR2}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

void announce(const Service& service, const config::Config& config) {
  std::string line = "herdless " HERDLESS_VERSION " listening on";
  const std::vector<net::Address> addresses = service.addresses();
  for (size_t i = 0; i < addresses.size(); ++i)
    append(line, config.listen[i].has_tls() ? " https://" : " http://", addresses[i].text());
  append(line, " for ", config.origins.back().replicas.front().url, ", workers: ", service.worker_count());
  if (const auto admin = service.admin_address()) append(line, ", admin: http://", admin->text());
  observe::log_info(line);
}

// Signals that came during the handover were meant for the process that now serves.
void forward_pending(const sigset_t& signals, pid_t successor) {
  const timespec at_once{};
  for (int number = 0; (number = sigtimedwait(&signals, nullptr, &at_once)) > 0;) kill(successor, number);
}

bool upgrade(Service& service, char* const* command, const sigset_t& signals) {
  try {
    if (getpid() == 1)
      throw std::runtime_error("a container ends with its first process, so replace the container");
    const pid_t successor = service.start_successor(command);
    sd_notifyf(0, "MAINPID=%d", successor);
    service.give_way();
    observe::log_info(concat("handed over to process ", successor));
    forward_pending(signals, successor);
    return true;
  } catch (const std::exception& error) {
    observe::log_error(concat("not upgraded, and this process stays: ", error.what()));
    return false;
  }
}

// A second signal to stop ends the delay.
void serve_for(Duration delay, const sigset_t& signals) {
  const Time end = net::now() + delay;
  for (int number = 0; number != SIGTERM && number != SIGINT && net::now() < end;) {
    const Duration left = std::max(end - net::now(), Duration());
    const timespec timeout{left / 1s, left % 1s / 1ns};
    number = sigtimedwait(&signals, nullptr, &timeout);
    if (number == SIGHUP || number == SIGUSR2)
      observe::log_error("neither reloaded nor upgraded, since it is stopping");
  }
}

}  // namespace

void run(const config::Config& config, char* const* command) {
  const sigset_t signals = take_over_signals();
  const InheritedState inherited = InheritedState::of_this_process();
  raise_descriptor_limit();
  const observe::BackgroundLog log;
  Service service(config, {}, inherited);
#ifndef HERDLESS_SANITIZED
  service.limit_resident_set();
#endif
  announce(service, config);
  // The package upgrades in place only a process that has set a status.
  if (inherited.link < 0) sd_notify(0, "READY=1\nSTATUS=Serving");
  for (int number = 0; sigwait(&signals, &number) == 0;) {
    if (number == SIGHUP) {
      service.request_reload();
    } else if (number != SIGUSR2) {
      sd_notify(0, "STOPPING=1");
      serve_for(service.announce_leaving(), signals);
      break;
    } else if (upgrade(service, command, signals)) {
      break;
    }
  }
  observe::log_info("draining");
  service.drain();
}

}  // namespace herdless::app
