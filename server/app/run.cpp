#include "app/run.hpp"

#include <sys/resource.h>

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

// Before any thread starts, so that only sigwait sees them.
sigset_t take_over_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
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

}  // namespace

void run(const config::Config& config) {
  const sigset_t signals = take_over_signals();
  raise_descriptor_limit();
  const observe::BackgroundLog log;
  Service service(config);
  announce(service, config);
  for (int number = 0; sigwait(&signals, &number) == 0 && number == SIGHUP;) {
    service.request_reload();
  }
  observe::log_info("draining");
  service.drain();
}

}  // namespace herdless::app
