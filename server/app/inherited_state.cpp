#include "app/inherited_state.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "http/text/text.hpp"

namespace herdless::app {
namespace {

// This variable has the listeners' names. Their descriptors follow the link's.
constexpr const char* variable = "HERDLESS_UPGRADE";
constexpr int link_descriptor = 3;

}  // namespace

InheritedState InheritedState::of_this_process() {
  InheritedState inherited;
  const char* value = std::getenv(variable);
  if (value == nullptr) return inherited;
  inherited.link = link_descriptor;
  for (std::string_view names = value; !names.empty();)
    inherited.listeners.emplace_back(http::take_until(names, ' '),
                                     link_descriptor + 1 + inherited.listeners.size());
  unsetenv(variable);
  return inherited;
}

pid_t InheritedState::start_process(char* const* command) const {
  std::vector<int> sockets{link};
  std::string setting = concat(variable, '=');
  for (const auto& [name, socket] : listeners) append(setting, name, ' '), sockets.push_back(socket);
  std::vector<char*> environment{setting.data()};
  for (char** each = environ; *each != nullptr; ++each) environment.push_back(*each);
  environment.push_back(nullptr);

  const int first_other = link_descriptor + static_cast<int>(sockets.size());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // The sockets are copied first, since one socket's new number may be another's old number.
  int error = 0;
  for (int place = link_descriptor; int& socket : sockets) {
    socket = fcntl(socket, F_DUPFD_CLOEXEC, first_other);
    error = socket < 0 ? errno : error;
    posix_spawn_file_actions_adddup2(&actions, socket, place++);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, first_other);
  pid_t child = 0;
  if (error == 0) error = posix_spawnp(&child, command[0], &actions, nullptr, command, environment.data());
  posix_spawn_file_actions_destroy(&actions);
  for (const int copy : sockets) close(copy);
  if (error != 0) throw std::system_error(error, std::generic_category(), concat("cannot run ", command[0]));
  return child;
}

std::vector<int> InheritedState::take_listeners(std::string_view name) {
  std::vector<int> sockets;
  std::erase_if(listeners, [&](const auto& listener) {
    if (listener.first == name) sockets.push_back(listener.second);
    return listener.first == name;
  });
  return sockets;
}

void InheritedState::close_other_listeners() {
  for (const auto& [name, socket] : std::exchange(listeners, {})) close(socket);
}

}  // namespace herdless::app
