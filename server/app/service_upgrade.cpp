#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "app/service.hpp"
#include "app/service_thread.hpp"

namespace herdless::app {
namespace {

std::string end_of(pid_t process) {
  // The process may be about to exit by itself, with its reason in the log.
  int status = 0;
  for (const Time deadline = net::now() + 1s; waitpid(process, &status, WNOHANG) == 0;
       std::this_thread::sleep_for(5ms)) {
    if (net::now() > deadline) kill(process, SIGKILL);
  }
  return WIFEXITED(status) ? concat("exit code ", WEXITSTATUS(status)) : concat("signal ", WTERMSIG(status));
}

}  // namespace

pid_t Service::start_successor(char* const* command) {
  // With acme_challenges the new process would start without the certificate, and refuse every handshake.
  for (const std::lock_guard lock(site_mutex_); const auto& [file, certificate] : certificates_) {
    if (certificate && !std::filesystem::exists(file))
      throw std::runtime_error(
          concat("the certificate ", file, " is in use but gone; restore it, or reload first"));
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category());
  const InheritedState inherited{ends[1], listening_sockets_};
  pid_t process = 0;
  try {
    process = inherited.start_process(command);
  } catch (const std::system_error&) {
    close(ends[0]), close(ends[1]);
    throw;
  }
  close(ends[1]);
  if (const std::string problem = successor_.hand_over(ends[0]); !problem.empty())
    throw std::runtime_error(concat(problem, " (", end_of(process), ')'));
  return process;
}

}  // namespace herdless::app
