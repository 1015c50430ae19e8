#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <utility>

#include "config/settings/units.hpp"

namespace herdless::test {

Process::Process(const Lines& arguments) {
  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, dir_.path("stdout").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, dir_.path("stderr").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  const int error = posix_spawnp(&pid_, argv[0], &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::runtime_error("cannot run " + arguments[0]);
}

Process::~Process() {
  if (pid_ == 0) return;
  signal(SIGKILL);
  wait();
}

int Process::wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void Process::signal(int number) const {
  if (pid_ != 0) kill(pid_, number);
}

net::Address Process::announced(const std::string& label) const {
  if (!eventually([&] { return errors().find(label) != std::string::npos; }))
    throw std::runtime_error(errors());
  const std::string rest = errors().substr(errors().find(label) + label.size());
  return config::parse_listen_address(rest.substr(0, rest.find_first_of(" ,\n"))).value();
}

}  // namespace herdless::test
