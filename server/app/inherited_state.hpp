#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace herdless::app {

// The sockets that one process passes to the next in an upgrade.
class InheritedState {
 public:
  // Empty unless this process was started by another's upgrade. Call it before any thread starts.
  static InheritedState of_this_process();

  // Starts the command with them, and gives its process. Throws if it cannot.
  pid_t bequeath(char* const* command) const;

  // All of that name: there is one for each worker of the process that first listened there.
  std::vector<int> take_listeners(std::string_view name);
  void close_other_listeners();

  int link = -1;                                       // to the other process
  std::vector<std::pair<std::string, int>> listeners;  // each with a name without spaces
};

}  // namespace herdless::app
